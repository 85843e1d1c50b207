//===- Unknown.h - Following data that the check use does not have --------===//

#ifndef CAKE_LIB_MACHINE_UNKNOWN_H
#define CAKE_LIB_MACHINE_UNKNOWN_H

#include "State.h"

namespace cake::machine {

/// Describes these lanes of a register, known or not, in the light of the
/// facts at hand.
Unknown summarise(const Warp &warp, Register reg, Lanes lanes);

/// Describes something that is either `a` or `b`, without an identity.
Unknown hull(const Unknown &a, const Unknown &b);

/// The identity of `identity` after a shuffle.
constexpr uint64_t getShuffled(uint64_t identity, ShuffleMode mode,
                               uint64_t lane) {
  return mix(identity, lane << 8 | static_cast<uint64_t>(mode));
}

/// Describes the unknown lanes of the result of the arithmetic `op`, and makes
/// them known where ranges or an answer decide them.
void deriveUnknown(Warp &warp, const Instruction &op);

/// The range and the low zeros of the result of the integer `op`.
void deriveRange(const Instruction &op, const Unknown &a, const Unknown &b,
                 Unknown &result);
/// Whether a comparison holds for all values in two ranges, or for none.
std::optional<bool> compareRanges(uint8_t relation, const Unknown &a,
                                  const Unknown &b);
/// The range of `a` if it stands in `relation` to `b`.
Fact narrow(uint8_t relation, const Unknown &a, const Unknown &b);

/// Gives the unknown lanes of `reg` the known value `bits`.
void settle(Warp &warp, Register reg, int64_t bits);

/// Chooses a value for the unknown, uniform `data`, the same each time.
int64_t choose(Warp &warp, const Instruction &op, Question::Kind kind,
               const Unknown &data);

/// What follows if the unknown `condition` is `truth`.
llvm::ArrayRef<Fact> getImplied(const Run &run, const Unknown &condition,
                                bool truth);
/// Makes `facts` hold for the rest of the run.
void establish(Run &run, llvm::ArrayRef<Fact> facts);

/// Whether the check use asks for integers that steer this.
bool isSampled(const Run &run, uint8_t steers);
/// The range that the precondition of `argument` leaves its elements.
std::pair<int64_t, int64_t> getDeclaredRange(Run &run, unsigned argument);
/// Whether `argument` holds offsets that the kernel only reads, and what was
/// chosen of them lets each row start and end at its bounds.
bool spansItsRange(Run &run, unsigned argument);
/// Chooses element `element` of the integer argument `argument`.
int64_t sample(Run &run, unsigned argument, int64_t element);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_UNKNOWN_H

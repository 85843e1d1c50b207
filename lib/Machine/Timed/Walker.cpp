//===- Walker.cpp - Running the instructions that steer a kernel ----------===//

#include "Walker.h"

#include "../Elementwise.h"

using namespace cake;
using namespace cake::timed;
using machine::EachLane;

/// A loop on data makes so many trips. A branch on data with no other arm is
/// taken for a rare path, which runs once in so many visits: in the middle of
/// them, so that a branch which a warp seldom reaches is not taken at all.
constexpr unsigned kGuessedTrips = 4, kRarePeriod = 16;

static constexpr void (*kHandlers[])(Warp &, const Instruction &) = {
#define CAKE_MACHINE_OP(NAME, CLASS) machine::execute##NAME,
#include "../Ops.def"
#undef CAKE_MACHINE_OP
};

static machine::Options makeOptions(unsigned multiprocessors) {
  machine::Options options;
  options.use = machine::Use::Simulate;
  options.multiprocessors = multiprocessors;
  options.keepGoing = true;
  return options;
}

Walker::Walker(const Listing &listing, const plan::Launch &launch,
               unsigned multiprocessors)
    : listing(listing), slice(*listing.slice), launch(launch),
      options(makeOptions(multiprocessors)), noTensors(launch.arguments.size()),
      run(slice.code, launch, noTensors, options, result), cluster(run, 0, 0),
      clusters(uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2] /
               run.clusterCtas),
      details(cluster.warps.size()) {
  for (auto [n, declared] : llvm::enumerate(listing.kernel.signature.arguments))
    ranges.push_back(isFloat(declared.dtype)
                         ? std::pair<int64_t, int64_t>()
                         : machine::getDeclaredRange(run, n));
}

void Walker::assume(llvm::StringRef name, const llvm::Twine &message,
                    uint32_t place) {
  if (run.isFirstAssumption(place))
    result.assumptions.push_back(
        {name.str(), message.str(), listing.places[place]});
}

void Walker::start(Warp &warp, uint64_t number) {
  cluster.index = number;
  unsigned rank = warp.cta.rank;
  for (unsigned axis = 0; axis < 3; ++axis) {
    unsigned size = listing.kernel.cluster[axis];
    unsigned along = launch.grid[axis] / size;
    warp.cta.id[axis] = number % along * size + rank % size;
    number /= along;
    rank /= size;
  }
  visits.clear();
  warp.next = 0;
  warp.active = warp.live;
  warp.frames.clear();
  warp.status = Warp::Status::Running;
  details[warp.index] = freshDetail;
}

void Walker::guessCondition(Warp &warp, const Instruction &op) {
  bool holds = false;
  if (op.opcode == Opcode::While) {
    holds = warp.frames.back().trips < kGuessedTrips;
    assume("data-loop",
           "a loop that depends on data makes " + llvm::Twine(kGuessedTrips) +
               " trips",
           op.place);
  } else {
    uint32_t end = slice.code.instructions[op.target].target;
    bool rare = end == op.target + 1 &&
                slice.duties[end].scriptBegin == slice.duties[end].scriptEnd;
    unsigned period = rare ? kRarePeriod : 2;
    holds = visits[{warp.index, warp.here()}]++ % period == (period - 1) / 2;
    assume("data-branch",
           "a branch on data is taken once in " + llvm::Twine(period) +
               " visits",
           op.place);
  }
  warp[op.operands[op.numOperands - 1]].setUniform(holds ? -1 : 0);
}

/// Without data, offsets are spread evenly, a length is the longest that is
/// allowed, and indices differ.
int64_t Walker::readTensor(const Instruction &op, int64_t element) {
  const plan::Value &tensor = launch.arguments[op.resource];
  unsigned size = machine::getBytes(op.type);
  if (tensor.data) {
    int64_t extent = 1;
    for (auto [length, stride] : llvm::zip(tensor.shape, tensor.strides))
      extent += (length - 1) * stride;
    if (element < 0 || element >= extent * getByteWidth(tensor.dtype) / size)
      return 0;
    return machine::loadScalar(
        static_cast<const uint8_t *>(tensor.data) + element * size, size);
  }
  const plan::Argument &declared =
      listing.kernel.signature.arguments[op.resource];
  assume("no-data", "the contents of `" + declared.name + "` are made up",
         op.place);
  auto [min, max] = ranges[op.resource];
  min = declared.precondition.min ? min : std::min<int64_t>(max, 0);
  bool steers = slice.steers[op.resource];
  if (!declared.precondition.max)
    return min + (steers && !declared.precondition.sorted ? 1 : element);
  if (declared.precondition.sorted && !tensor.shape.empty()) {
    int64_t row = std::max<int64_t>(tensor.shape.back(), 2);
    return min + std::llround(double(max - min) * double(element % row) /
                              double(row - 1));
  }
  return steers ? max : min + element % std::max<int64_t>(max - min + 1, 1);
}

void Walker::access(Warp &warp, const Instruction &op, const Duty &duty) {
  Lanes lanes = getLanes(warp, op);
  machine::LaneBits addresses = warp.getBits(op.operands[0]);
  unsigned size = machine::getBytes(op.type);
  if (op.opcode == Opcode::StoreShared)
    for (unsigned n = 2; n < op.numOperands; ++n)
      for (unsigned lane : EachLane{lanes})
        writeShared(warp, addresses[lane] + int64_t(n - 2) * size,
                    warp.getBits(op.operands[n])[lane]);
  for (unsigned n = 0; n < op.numResults && !duty.guessed; ++n) {
    int64_t *out = warp.getStorage(op.results[n]);
    std::fill_n(out, kWarpSize, 0);
    for (unsigned lane : EachLane{lanes})
      out[lane] = op.opcode == Opcode::LoadShared
                      ? readShared(warp, addresses[lane] + int64_t(n) * size)
                  : op.opcode == Opcode::LoadGlobal
                      ? readTensor(op, addresses[lane] + n)
                      : drawTicket() * warp.getBits(op.operands[2])[lane];
    warp[op.results[n]].setUniform(0);
    warp[op.results[n]].varying = true;
    machine::compress(warp, op.results[n]);
  }
}

void Walker::execute(Warp &warp, const Instruction &op, const Duty &duty) {
  auto handler = kHandlers[static_cast<unsigned>(op.opcode)];
  switch (op.opcode) {
  case Opcode::If:
  case Opcode::While:
    if (duty.guessed)
      guessCondition(warp, op);
    if (op.opcode == Opcode::If)
      return handler(warp, op);
    steer(warp, op, duty);
    handler(warp, op);
    details[warp.index] = llvm::all_of(warp.frames,
                                       [&](const machine::Frame &frame) {
                                         return frame.trips < freshTrips;
                                       })
                              ? freshDetail
                              : laterDetail;
    return;
  case Opcode::Loop:
    steer(warp, op, duty);
    return handler(warp, op);
  case Opcode::Advance:
    handler(warp, op);
    return steer(warp, op, duty);
  case Opcode::Exit:
    warp.status = Warp::Status::Exited;
    return;
  case Opcode::Ticket:
    if (op.numResults != 0)
      warp[op.results[0]].setUniform(
          std::min(drawTicket(), warp.getBits(op.operands[0])[0]));
    return act(warp, op, duty.action);
  case Opcode::ClusterQuery:
    // No cluster is ever cancelled, so each does its own share.
    for (unsigned n = 0; n < op.numResults; ++n)
      warp[op.results[n]].setUniform(0);
    return;
  case Opcode::CounterWait:
    assume("counter-wait",
           "the CTAs that this waits for have signalled already", op.place);
    break;
  case Opcode::Elect:
  case Opcode::Shuffle:
  case Opcode::Ballot:
    return handler(warp, op);
  default:
    break;
  }
  if (op.getClass() > OpClass::Move) {
    act(warp, op, duty.action);
    if (op.getClass() == OpClass::Memory)
      access(warp, op, duty);
  } else if (!duty.guessed) {
    if (duty.endsLoop)
      steer(warp, op, duty);
    return handler(warp, op);
  }
  // Data that decides an address is taken to differ from lane to lane.
  for (unsigned n = 0; n < op.numResults && duty.guessed; ++n) {
    int64_t *out = warp.getStorage(op.results[n]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      out[lane] = machine::wrap(lane, machine::getBits(op.type));
    warp[op.results[n]].setUniform(0);
    warp[op.results[n]].varying = true;
  }
}

void Walker::walk(Warp &warp, uint64_t limit) {
  for (uint64_t end = instructions + limit;
       instructions < end && warp.status == Warp::Status::Running;
       ++instructions) {
    while (slice.details[warp.next] > details[warp.index])
      ++warp.next;
    const Duty &duty = slice.duties[warp.next];
    const Instruction &op = slice.code.instructions[warp.next++];
    if (duty.scriptBegin != duty.scriptEnd)
      perform(warp,
              llvm::ArrayRef(slice.scripts)
                  .slice(duty.scriptBegin, duty.scriptEnd - duty.scriptBegin));
    execute(warp, op, duty);
  }
}

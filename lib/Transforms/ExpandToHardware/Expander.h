//===- Expander.h - Expands one allocated kernel to cake_hw ---------------===//
//
// The expander reads the authored kernel and writes the derived one beside it.
// An authored value becomes a list of derived ones: a fragment its registers,
// a view an address and the ghost number of its buffer, a token one
// accumulator for each 64 rows. Each hardware topic has a source file.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_TRANSFORMS_EXPANDTOHARDWARE_EXPANDER_H
#define CAKE_LIB_TRANSFORMS_EXPANDTOHARDWARE_EXPANDER_H

#include "../Emitter.h"
#include "../Kernels.h"
#include "cake/Dialect/Cake/FragmentLayout.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace cake {

class Expander {
public:
  Expander(KernelOp kernel, plan::Kernel plan);

  /// Builds the derived kernel in front of the authored one.
  mlir::FailureOr<hw::KernelOp> run();

private:
  using Value = mlir::Value;
  using Values = Emitter::Values;
  using ValueRange = mlir::ValueRange;
  using Operation = mlir::Operation;

  struct View {
    res::BufferType type;
    /// Of the first element, before the swizzle.
    Value address;
    Value buffer;
  };

  //===--------------------------------------------------------------------===//
  // Kernel.cpp: the entry point, and the walk over its ops
  //===--------------------------------------------------------------------===//

  void expandBlock(mlir::Block &block);
  void expandOp(Operation *op);
  void expandPrologue();
  Value getParameter(const plan::Parameter &parameter, mlir::Type type);
  Value getSize(llvm::StringRef name);
  void expand(SizeOp op);

  /// Builds `build` at the start of the kernel, where it dominates everything.
  template <typename Build> auto atStart(Build build) {
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(threadId.getDefiningOp());
    return build();
  }

  /// Builds an instruction, and records which authored op it came from.
  template <typename Op, typename... Args> Op emit(Args &&...args) {
    Op op = Op::create(b, std::forward<Args>(args)...);
    op->setAttr(kOriginAttr, origin);
    return op;
  }

  /// Has the checker report `rule` where `condition` is false. If it is always
  /// false, reports it now.
  void expect(Value condition, Rule rule, const llvm::Twine &message,
              ValueRange values, llvm::StringRef resource,
              llvm::StringRef help = "");

  Value get(Value authored) { return getAll(authored).front(); }
  Values getAll(Value authored);
  Values getAll(ValueRange authored);
  void set(Value authored, ValueRange derived) { mapped[authored] = derived; }

  //===--------------------------------------------------------------------===//
  // ControlFlow.cpp: upstream ops
  //===--------------------------------------------------------------------===//

  llvm::SmallVector<mlir::Type> convert(mlir::TypeRange types);
  void setAll(ValueRange authored, ValueRange derived);
  void expandRegion(mlir::Region &from, mlir::Region &to);
  void expandUpstream(Operation *op);
  void expand(mlir::arith::SelectOp op);

  //===--------------------------------------------------------------------===//
  // Roles.cpp: warps and lanes
  //===--------------------------------------------------------------------===//

  /// The thread's place among the warps that run the current code.
  struct Team {
    role::RoleOp role;
    unsigned warps = 0;
    Value instance, warp;
  };

  void expandRoles();
  void expandRoleChain(llvm::ArrayRef<role::RoleOp> roles, bool setsBudgets);
  void expandRole(role::RoleOp role);
  void setBudget(llvm::ArrayRef<role::RoleOp> roles);
  /// Builds `body` for the elected thread, which `op` may already be run by.
  void asElected(Operation *op, Among among, ValueRange uniform,
                 llvm::function_ref<void()> body);
  Values shuffle(ShuffleKind kind, ValueRange scalars, Value source);
  void expand(role::ElectOp op);
  void expand(ShuffleOp op);
  bool expandThreadOp(Operation *op);

  //===--------------------------------------------------------------------===//
  // Memory.cpp: views, tensors and per-thread accesses
  //===--------------------------------------------------------------------===//

  View getView(Value authored);
  /// Bytes from a view's first element to the one at `indices`; null is 0.
  Value getByteOffset(res::BufferType type, llvm::ArrayRef<Value> indices);
  Value swizzle(Value address, res::BufferType type);
  Value getPointer(Value tensor);
  Value getExtent(Value tensor, unsigned dimension);
  Value getStride(Value tensor, unsigned dimension);
  Value getElementOffset(Value tensor, ValueRange indices);
  void expectInside(Value index, int64_t count, Value extent, Value mask,
                    llvm::StringRef name, unsigned dimension);
  /// The element offset in a tensor, or the address in a buffer, of one access.
  Value locate(Value memory, ValueRange indices, mlir::Type data, Value mask);
  Value load(Value memory, Value place, mlir::Type data, Value mask,
             CacheHint cache);
  void store(Value data, Value memory, Value place, Value mask,
             CacheHint cache);
  void declareBuffer(Operation *op);
  void expand(res::ViewOp op);
  /// The rank that an access names; null if the CTA can only be its own.
  Value getPeer(Value authored, Value memory, Value mask);
  void expand(LoadOp op);
  void expand(StoreOp op);
  void expand(AtomicOp op);

  //===--------------------------------------------------------------------===//
  // Barriers.cpp
  //===--------------------------------------------------------------------===//

  void initializeBarriers();
  void syncCluster();
  Value getUse(bar::WaitOp op, bar::MbarrierOp barrier);
  void expand(bar::MbarrierOp op);
  void expand(bar::NamedOp op);
  void expand(bar::ElementOp op);
  void expand(bar::ArriveOp op);
  void expand(bar::WaitOp op);
  void expand(bar::MeetOp op);
  void expand(bar::SyncOp op);
  void expand(bar::CounterOp op);
  void expand(bar::TicketOp op);
  void expand(bar::SignalOp op);
  void expand(bar::WaitUntilOp op);

  //===--------------------------------------------------------------------===//
  // AsyncCopies.cpp and Mma.cpp
  //===--------------------------------------------------------------------===//

  void expand(AsyncLoadOp op);
  void expand(AsyncCommitOp op);
  void expand(AsyncWaitOp op);
  void expand(MmaOp op);
  void expand(AsOperandBOp op);
  void expand(MovmatrixOp op);

  //===--------------------------------------------------------------------===//
  // Tma.cpp
  //===--------------------------------------------------------------------===//

  /// Calls `issue(address, tensor map, coordinates)` for each box of share
  /// number `share`, of `shares`, of a copy.
  template <typename Copy>
  void forEachBox(Copy op, unsigned shares, Value share,
                  llvm::function_ref<void(Value, Value, ValueRange)> issue);
  void expand(TmaLoadOp op);
  void expand(TmaStoreOp op);
  void expand(TmaCommitOp op);
  void expand(TmaWaitOp op);

  //===--------------------------------------------------------------------===//
  // LaunchControl.cpp
  //===--------------------------------------------------------------------===//

  void expand(ClusterCancelOp op);
  void expand(ClusterQueryOp op);

  //===--------------------------------------------------------------------===//
  // Wgmma.cpp
  //===--------------------------------------------------------------------===//

  Value getDescriptorStart(Value authored, bool kMajor);
  Value getDescriptor(Value start, res::BufferType type, int64_t row,
                      int64_t column);
  /// Pins those of `authored` that are an operand A where they are defined, so
  /// that their registers are written before the fence of any product.
  void pinOperands(ValueRange authored);
  void expand(WgmmaOp op);
  void expand(WgmmaWaitOp op);

  //===--------------------------------------------------------------------===//
  // Tmem.cpp: tensor memory and its products
  //===--------------------------------------------------------------------===//

  void attachTmem();
  void allocateTmem();
  void freeTmem();
  void fenceTmemBefore(Operation *op);
  void fenceTmemAfter(Operation *op);
  /// Calls `visit(address, first cell, cells)` for each access of the warp.
  void
  forEachCellRun(mlir::TypedValue<res::TmemType> view,
                 llvm::function_ref<void(Value, unsigned, unsigned)> visit);
  void commitProducts(bar::ArriveOp op, bar::PartyAttr party);
  bool expandTmemOp(Operation *op);
  void expand(res::TmemOp op);
  void expand(res::TmemStageOp op);
  void expand(res::TmemColumnsOp op);
  void expand(TmemLoadOp op);
  void expand(TmemWaitOp op);
  void expand(TmemStoreOp op);
  void expand(TmemCopyOp op);
  void expand(TmemMmaOp op);

  //===--------------------------------------------------------------------===//
  // Fragments.cpp: computing on fragments
  //===--------------------------------------------------------------------===//

  /// A tile of 16-bit elements is held two to a register, and an operand of
  /// `mma` always in 32-bit words.
  static bool isPacked(FragmentType type);
  Values getElements(Value fragment);
  void setElements(Value fragment, ValueRange elements);
  /// The thread's first row and first column of a fragment.
  std::pair<Value, Value> getThreadOrigin(FragmentType type);
  Value getWarpRow(FragmentType type);
  Values inlineBody(mlir::Block &body, ValueRange arguments);
  /// The same for two elements at once, whose 16-bit floats share instructions.
  std::array<Values, 2> inlinePair(mlir::Block &body,
                                   const std::array<Values, 2> &arguments);
  Values pin(ValueRange registers, bool strict = false);
  void expand(SplatOp op);
  void expand(CoordinatesOp op);
  void expand(MapOp op);
  void expand(ReduceOp op);
  void expand(SliceOp op);
  void expand(PinOp op);
  void expand(UnpackOp op);
  void expand(PackOp op);

  //===--------------------------------------------------------------------===//
  // FragmentMemory.cpp: between fragments and memory
  //===--------------------------------------------------------------------===//

  class Addresses;
  /// One access of a thread: `width` elements from register `first`.
  struct Piece {
    unsigned first, width;
    Value place, mask;
  };
  template <typename Access>
  void forEachPiece(Access op, FragmentType type, Value mask,
                    llvm::function_ref<void(const Piece &)> visit);
  void forEachMatrixQuad(FragmentType type, const View &view,
                         llvm::function_ref<void(unsigned, Value)> visit);
  Values loadOperandB(const View &view);
  void expand(LoadFragmentOp op);
  void expand(StoreFragmentOp op);
  void expand(LdmatrixOp op);
  void expand(StmatrixOp op);

  KernelOp kernel;
  plan::Kernel plan;
  hw::KernelOp result;
  Emitter b;
  mlir::StringAttr origin;
  bool good = true;

  llvm::DenseMap<Value, Values> mapped;
  /// The elements of packed fragments, where they are known without unpacking.
  llvm::DenseMap<Value, Values> unpacked;
  /// For each mbarrier of an array, the use after the last one waited for.
  llvm::DenseMap<Operation *, Values> nextUses;
  Value threadId, lane, ctaWarp;
  /// The roles that need fences round their hand-offs. Null is the CTA.
  llvm::SmallPtrSet<Operation *, 4> tmemUsers;
  llvm::SmallVector<mlir::Attribute> tmemBuffers;
  Team team;
  llvm::SmallVector<mlir::Attribute> roles, buffers, mbarriers, named;
};

} // namespace cake

#endif // CAKE_LIB_TRANSFORMS_EXPANDTOHARDWARE_EXPANDER_H

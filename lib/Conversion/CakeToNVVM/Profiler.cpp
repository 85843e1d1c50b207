//===- Profiler.cpp - A build of a kernel that times its own warps --------===//

#include "Profiler.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;
using LLVM::ICmpPredicate;
namespace json = llvm::json;

static constexpr int64_t kWordBytes = 4;
static constexpr int64_t kRecordBytes = 4 * kWordBytes;
static constexpr int64_t kHeaderRecords = 3;

static int64_t getTotalsOffset(unsigned site) {
  return (kHeaderRecords + site) * kRecordBytes;
}

Profiler::Profiler(Emitter &emitter, ProfileTable &table, hw::KernelOp kernel,
                   plan::Kernel &plan, Value records)
    : e(emitter), sites(kernel, table.options.marks), records(records),
      positionBits(llvm::Log2_32_Ceil(table.options.events + sites.size() + 1)),
      room((int64_t{1} << positionBits) - sites.size() - 1),
      summaryBytes(getTotalsOffset(sites.size())), cursor(e.addVariable()),
      workStart(e.addVariable()) {
  const ProfileOptions &options = table.options;
  json::Array tracks =
      chooseWarps(kernel, plan.threads / kWarpSize, options.everyWarp);
  int64_t count = int64_t{options.ctas} * llvm::popcount(chosenWarps);
  eventsOffset = count * summaryBytes;
  int64_t words =
      (eventsOffset + (count << positionBits) * kRecordBytes) / kWordBytes;

  plan::Parameter pointer;
  pointer.index = plan.signature.arguments.size();
  plan.parameters.push_back(pointer);
  plan::Argument &tensor = plan.signature.arguments.emplace_back();
  tensor.name = "profile records";
  tensor.dtype = DataType::I32;
  tensor.shape = {{plan::Expr::Kind::Constant, words, {}}};
  tensor.access = plan::Access::InOut;

  table.layouts[plan.name] =
      json::Object{{"words", words},
                   {"ctas", options.ctas},
                   {"room", room},
                   {"tracks", std::move(tracks)},
                   {"marks", json::Array(sites.getPlacedMarks())},
                   {"sites", sites.describe()}};
  begin(options.ctas);
}

/// The first warp of each instance of a role stands for the others.
json::Array Profiler::chooseWarps(hw::KernelOp kernel, unsigned warps,
                                  bool everyWarp) {
  auto roles = llvm::to_vector(kernel.getRoles().getAsRange<hw::RoleAttr>());
  if (roles.empty())
    roles.push_back(e.getAttr<hw::RoleAttr>(e.getStringAttr(""), 0, warps, 1));
  json::Array tracks;
  for (unsigned warp = 0; warp < warps; ++warp) {
    for (hw::RoleAttr role : roles) {
      unsigned own = warp - role.getFirst();
      if (warp < role.getFirst() ||
          own >= role.getWarps() * role.getInstances() ||
          (own % role.getWarps() != 0 && !everyWarp))
        continue;
      chosenWarps |= 1U << warp;
      tracks.push_back(json::Object{{"role", role.getName().str()},
                                    {"instance", own / role.getWarps()},
                                    {"warp", warp}});
      break;
    }
  }
  return tracks;
}

template <typename Register> static Value read(Emitter &e) {
  return Register::create(e, e.getI32Type());
}

static Value readSpecial(Emitter &e, StringRef name) {
  Assembly ptx(e);
  return ptx.emit("mov.u32 " + ptx.write(e.getI32Type()) + ", %" + name + ";")
      .front();
}

void Profiler::begin(unsigned ctas) {
  auto multiplyAdd = [&](Value a, Value b, Value c) -> Value {
    return LLVM::AddOp::create(e, LLVM::MulOp::create(e, a, b), c);
  };
  auto isZero = [&](Value value) {
    return e.compare(ICmpPredicate::eq, value, e.i32(0));
  };
  Value nanoseconds = readSpecial(e, "globaltimer_lo");
  Value clock = readClock();
  Value width = read<NVVM::GridDimXOp>(e), height = read<NVVM::GridDimYOp>(e);
  Value cta = multiplyAdd(
      multiplyAdd(read<NVVM::BlockIdZOp>(e), height, read<NVVM::BlockIdYOp>(e)),
      width, read<NVVM::BlockIdXOp>(e));
  Value total = LLVM::MulOp::create(e, LLVM::MulOp::create(e, width, height),
                                    read<NVVM::GridDimZOp>(e));
  // A large grid is sampled. The stride is odd, so as not to keep step with the
  // ranks of a cluster or the rows of the grid.
  Value stride = LLVM::OrOp::create(
      e,
      LLVM::UDivOp::create(e, LLVM::AddOp::create(e, total, e.i32(ctas - 1)),
                           e.i32(ctas)),
      e.i32(1));
  Value sample = LLVM::UDivOp::create(e, cta, stride);
  Value sampled = LLVM::AndOp::create(
      e,
      e.compare(ICmpPredicate::eq, LLVM::MulOp::create(e, sample, stride), cta),
      e.compare(ICmpPredicate::ult, sample, e.i32(ctas)));

  Value warp =
      LLVM::UDivOp::create(e, read<NVVM::ThreadIdXOp>(e), e.i32(kWarpSize));
  Value bit = LLVM::ShlOp::create(e, e.i32(1), warp);
  Value mask = e.i32(static_cast<int32_t>(chosenWarps));
  Value chosen =
      e.compare(ICmpPredicate::ne, LLVM::AndOp::create(e, mask, bit), e.i32(0));
  Value earlier = LLVM::CtPopOp::create(
      e, LLVM::AndOp::create(e, mask, LLVM::SubOp::create(e, bit, e.i32(1)))
             .getRes());
  Value track =
      multiplyAdd(sample, e.i32(llvm::popcount(chosenWarps)), earlier);
  // Some waits are run by the elected lane alone.
  Value elected =
      e.precedesHopper()
          ? isZero(read<NVVM::LaneIdOp>(e))
          : NVVM::ElectSyncOp::create(e, e.getI1Type(), Value()).getPred();
  leads =
      LLVM::AndOp::create(e, LLVM::AndOp::create(e, sampled, chosen), elected);

  // Pinned, or LLVM would keep the track in a register of its own.
  Value first = LLVM::ShlOp::create(e, track, e.i32(positionBits));
  LLVM::StoreOp::create(e, e.pin(first).front(), cursor);
  LLVM::StoreOp::create(e, clock, workStart);
  Value summary = getSummary();
  storeIf(leads, summary, 0, {cta, total, readSpecial(e, "smid"), clock});
  storeIf(leads, summary, kRecordBytes, nanoseconds);
}

Value Profiler::readClock() { return readSpecial(e, "clock"); }

Value Profiler::load(Value variable) {
  return LLVM::LoadOp::create(e, e.getI32Type(), variable);
}

/// As assembly, so that LLVM leaves it where it is needed.
Value Profiler::getAddress(Value index, int64_t bytes) {
  Assembly ptx(e);
  ptx.write(e.getI64Type());
  ptx.read({index, records});
  return ptx.emit("mad.wide.u32 $0, $1, " + Twine(bytes) + ", $2;").front();
}

Value Profiler::getSummary() {
  return getAddress(LLVM::LShrOp::create(e, load(cursor), e.i32(positionBits)),
                    summaryBytes);
}

void Profiler::storeIf(Value condition, Value address, int64_t offset,
                       ValueRange words) {
  Assembly ptx(e);
  ptx.read({condition, address});
  std::string data = ptx.read(words);
  bool several = words.size() > 1;
  ptx.emit(llvm::formatv("@$0 st.global{0}.b32 [$1 + {1}], {2};",
                         several ? ".v" + std::to_string(words.size()) : "",
                         offset, several ? "{" + data + "}" : data));
}

Value Profiler::getPosition() {
  return LLVM::AndOp::create(e, load(cursor),
                             e.i32((int64_t{1} << positionBits) - 1));
}

void Profiler::endWork(unsigned site, Value now) {
  Value start = load(workStart);
  Value position = getPosition();
  Assembly ptx(e);
  ptx.write(e.getI32Type());
  ptx.read({load(cursor), position, leads, records, start, now});
  // A wait's two ends are added apart, and the sums wrap. One addition counts
  // both the cycles of work and the visit.
  std::string text = llvm::formatv(
      R"({{
    .reg .pred stores, sums; .reg .b32 word, next; .reg .b64 at, both;
    setp.lt.and.u32 stores|sums, $2, {0}, $3;
    mad.wide.u32 at, $1, {1}, $4;
    @stores st.global.v4.b32 [at + {2}], {{$5, $6, {3}, 0};
    add.u32 next, $1, 1;
    @!sums bra done;
    shr.u32 word, $1, {4};
    mad.wide.u32 at, word, {5}, $4;
    sub.u32 word, $6, $5;
    mov.b64 both, {{word, 1};
    red.global.add.u64 [at + {6}], both;
    sub.u32 word, 0, $6;
    red.global.add.u32 [at + {6} + 8], word;
    sub.u32 word, $2, {0};
    mad.wide.u32 at, word, {1}, at;
    red.global.add.u32 [at + {7} + 8], $5;
    sub.u32 next, $1, $2;
    add.u32 next, next, {8};
  done:
    mov.b32 $0, next;
  })",
      room, kRecordBytes, eventsOffset, site, positionBits, summaryBytes,
      getTotalsOffset(site), getTotalsOffset(0) - kRecordBytes,
      room + 1 + site);
  LLVM::StoreOp::create(e, ptx.emit(text).front(), cursor);
  LLVM::StoreOp::create(e, now, workStart);
}

void Profiler::surround(Operation *op, function_ref<void()> lowerOp) {
  std::optional<unsigned> site = sites.find(op);
  if (!site)
    return lowerOp();
  Value now = readClock();
  // A named barrier holds a warp only at its next access to memory, which must
  // therefore come before the second reading.
  bool defers = isa<hw::BarrierOp>(op);
  if (defers)
    lowerOp();
  endWork(*site, now);
  if (!defers)
    lowerOp();
  if (isWait(op))
    LLVM::StoreOp::create(e, readClock(), workStart);
}

void Profiler::finish() {
  endWork(sites.size() - 1, readClock());
  Value summary = getSummary();
  storeIf(leads, summary, kRecordBytes + kWordBytes,
          readSpecial(e, "globaltimer_lo"));
  storeIf(leads, summary, kRecordBytes + 2 * kWordBytes,
          {load(workStart), getPosition()});
}

void nvvm::passProfileRecords(plan::Program &program,
                              ArrayRef<plan::Kernel> kernels) {
  for (auto [position, step] : llvm::enumerate(program.steps)) {
    for (const plan::Kernel &kernel : kernels) {
      if (step.kind != plan::Step::Kind::Launch || step.kernel != kernel.name)
        continue;
      std::vector<plan::Argument> &arguments = program.signature.arguments;
      step.operands.emplace_back().index = arguments.size();
      arguments.push_back(kernel.signature.arguments.back());
      arguments.back().name += " " + std::to_string(position);
    }
  }
}

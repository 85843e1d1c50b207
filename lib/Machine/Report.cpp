//===- Report.cpp - Wording the machine's findings ------------------------===//

#include "Report.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;
using llvm::Twine;

static const Place &getPlace(const Code &code, uint32_t instruction) {
  return code.places[code.instructions[instruction].place];
}

static bool isSame(const SourceLocation &a, const SourceLocation &b) {
  return a.line == b.line && a.column == b.column && a.file == b.file;
}

Fault::Fault(const Warp &warp, uint32_t at, Rule rule, const Twine &message)
    : run(warp.run), at(at), doubted((warp.doubtful & warp.active) != 0) {
  finding.rule = rule;
  finding.message = message.str();
  finding.location = getPlace(run.code, at).location;
  finding.notes = getPlace(run.code, at).calls;
  if (warp.role)
    finding.role = warp.role->name;
}

void machine::noteSamples(const Run &run, std::vector<Note> &notes) {
  for (auto [argument, declared] :
       llvm::enumerate(run.code.kernel.signature.arguments)) {
    llvm::SmallVector<const Question *, kWarpSize> latest;
    for (const Question &question : llvm::reverse(
             llvm::drop_begin(run.result.questions, run.firstQuestion)))
      if (question.kind == Question::Kind::Element &&
          question.argument == argument && latest.size() < kWarpSize)
        latest.push_back(&question);
    if (latest.empty())
      continue;
    Note note = {latest.front()->location, "with"};
    llvm::sort(latest, [](const Question *a, const Question *b) {
      return a->element < b->element;
    });
    const Tensor *tensor = run.tensors[argument];
    for (auto [n, question] : llvm::enumerate(latest)) {
      if (n > 0 && question->element == latest[n - 1]->element + 1)
        note.message += formatv(", {0}", question->answer);
      else
        note.message += formatv(
            "{0} {1}{2} = {3}", n > 0 ? ";" : "",
            tensor ? tensor->describe(question->element * tensor->elementBytes)
                   : "`" + declared.name + "`",
            n + 1 < latest.size() &&
                    latest[n + 1]->element == question->element + 1
                ? " onwards"
                : "",
            question->answer);
    }
    notes.push_back(std::move(note));
  }
}

Fault::~Fault() {
  if (doubted && finding.rule != Rule::Undecided) {
    if (!finding.isError())
      return;
    finding.message = formatv("unknown data leaves `{0}` open: perhaps {1}",
                              getInfo(finding.rule).name, finding.message);
    finding.rule = Rule::Undecided;
    finding.help = "bound the data with a precondition or an `assume`, or "
                   "simulate the kernel";
  }
  if (finding.isError() && !run.stopped &&
      run.isFirst(at, finding.rule, UINT32_MAX)) {
    noteSamples(run, finding.notes);
    llvm::append_range(finding.notes, run.choices);
  }
  run.submit(std::move(finding));
}

Fault &Fault::note(uint32_t at, const Twine &message) {
  finding.notes.push_back({getPlace(run.code, at).location, message.str()});
  return *this;
}

Fault &Fault::help(const Twine &message) {
  finding.help = message.str();
  return *this;
}

Fault &Fault::resource(llvm::StringRef name, std::optional<int64_t> stage) {
  finding.resource = name.str();
  finding.stage = stage;
  return *this;
}

Fault &Fault::buffer(const Buffer &buffer, int64_t address) {
  int64_t offset = address - buffer.address;
  if (buffer.stageBytes == 0 || offset < 0 || offset >= buffer.bytes)
    return resource(buffer.name);
  return resource(buffer.name, offset / buffer.stageBytes);
}

Fault &Fault::mbarrier(unsigned mbarrier) {
  const auto &names = run.code.mbarriers;
  const MbarrierName &name = names[mbarrier % names.size()];
  if (name.part.empty() && name.count == 1)
    return resource(name.name);
  return resource(name.name, name.index);
}

Fault &Fault::doubt(bool unsure) {
  doubted |= unsure;
  return *this;
}

void Run::stop() {
  stopped = true;
  if (running && running->status == Warp::Status::Running)
    running->status = Warp::Status::Ready;
}

void Run::submit(Finding finding) {
  if (stopped || llvm::any_of(result.findings, [&](const Finding &other) {
        // One index that cannot be followed leaves all of its memory in doubt.
        bool sameDoubt = finding.rule == Rule::Undecided &&
                         !finding.resource.empty() &&
                         other.resource == finding.resource;
        return other.rule == finding.rule &&
               (sameDoubt || isSame(other.location, finding.location));
      }))
    return;
  for (auto [size, value] :
       llvm::zip(code.kernel.signature.sizes, launch.sizes))
    finding.shape.emplace_back(size.name, value);
  if (options.keepGoing || !finding.isError()) {
    if (!provisional)
      result.findings.push_back(std::move(finding));
    return;
  }
  // A read that came too soon finds nothing, or something else's data. Its
  // cause shows only when the write that it missed runs.
  Rule rule = finding.rule;
  bool symptom =
      rule == Rule::UninitializedRead || rule == Rule::LayoutMismatch;
  bool race = rule == Rule::SharedRace || rule == Rule::GlobalRace ||
              rule == Rule::TmemRace || rule == Rule::EarlyRelease;
  if (!provisional || race)
    provisional = std::move(finding);
  if (!symptom)
    stop();
}

void Run::assume(llvm::StringRef name, const Twine &message, uint32_t place) {
  Assumption assumption{name.str(), message.str(), code.places[place].location};
  if (llvm::none_of(result.assumptions, [&](const Assumption &other) {
        return other.name == name && other.message == assumption.message;
      }))
    result.assumptions.push_back(std::move(assumption));
}

void machine::giveUp(Warp &warp, const Instruction &op, const Twine &message) {
  Fault(warp, op, Rule::Undecided, message)
      .help("simulate the kernel to check it on real data");
}

void machine::reportPoison(Warp &warp, const Instruction &op, uint32_t source,
                           const Twine &what) {
  const Code &code = warp.run.code;
  if (!warp.run.isFirst(code.getPosition(op), Rule::UninitializedRead))
    return;
  const Instruction &reader = code.instructions[source];
  std::string name;
  switch (reader.opcode) {
  case Opcode::WgmmaHold:
    Fault(warp, op, Rule::UninitializedRead,
          "an accumulator that nothing has written reaches " + what)
        .note(source, "the accumulator starts undefined here")
        .help("let the first wgmma overwrite it, or start it from zeros");
    return;
  case Opcode::TmemLoad:
  case Opcode::Tcgen05Mma:
    Fault(warp, op, Rule::UninitializedRead,
          llvm::Twine(reader.opcode == Opcode::TmemLoad
                          ? "a value from unwritten tensor memory"
                          : "a product of unwritten memory") +
              " reaches " + what)
        .note(source, "the unwritten memory is read here")
        .help("write the operands first, and let the first product overwrite "
              "its accumulator");
    return;
  case Opcode::LoadGlobal:
  case Opcode::AtomicGlobal:
    name = warp.run.tensors[reader.resource]->name;
    break;
  case Opcode::TmaLoad:
    name = warp.run.tensors[code.kernel.parameters[reader.second].index]->name;
    break;
  default:
    if (reader.resource != kAnyBuffer)
      name = code.buffers[reader.resource].name;
  }
  // A wgmma has two operands, and poison does not say which it came from.
  bool either = reader.opcode == Opcode::Wgmma && reader.second >= 0 &&
                reader.second != reader.resource;
  std::string origin = "`" + name + "`";
  if (name.empty() || (either && reader.second == kAnyBuffer))
    origin = "the CTA";
  else if (either)
    origin = "`" + code.buffers[reader.second].name + "` or " + origin;
  Fault fault(warp, op, Rule::UninitializedRead,
              "a value from unwritten memory of " + origin + " reaches " +
                  what);
  if (&reader != &op)
    fault.note(source, "the unwritten memory is read here");
  fault.resource(either ? "" : name)
      .help("write the memory first, or drop the value with a select; "
            "multiplying by zero keeps a NaN");
}

std::string machine::nameRole(const Warp &warp) {
  if (warp.role)
    return "`" + warp.role->name + "`";
  return formatv("warp {0}", warp.local);
}

std::string machine::nameWarp(const Warp &warp) {
  std::string name = nameRole(warp);
  if (warp.role && warp.role->warps * warp.role->instances > 1)
    name = formatv("warp {0} of {1}", warp.local - warp.role->first, name);
  if (warp.run.clusterCtas > 1)
    name += formatv(" in CTA {0} of the cluster", warp.cta.rank);
  return name;
}

std::string machine::nameCta(const Cta &cta, const Warp &viewer) {
  if (&cta == &viewer.cta)
    return "";
  return formatv(" in CTA {0} of the cluster", cta.rank);
}

std::string machine::nameMbarrier(const Warp &viewer, unsigned mbarrier) {
  const auto &names = viewer.run.code.mbarriers;
  const MbarrierName &name = names[mbarrier % names.size()];
  std::string text = "`" + name.name + "`";
  if (!name.part.empty())
    text = formatv("the {0} barrier of stage {1} of {2}", name.part, name.index,
                   text);
  else if (name.count > 1)
    text += formatv("[{0}]", name.index);
  return text + nameCta(viewer.cluster.ctas[mbarrier / names.size()], viewer);
}

llvm::StringRef machine::getBarrierName(const Code &code, unsigned id) {
  for (const NamedBarrierName &name : code.named)
    if (id - name.first < name.count)
      return name.name;
  return "";
}

std::string machine::nameBarrier(const Code &code, unsigned id) {
  for (const NamedBarrierName &name : code.named) {
    if (id - name.first >= name.count)
      continue;
    if (name.count == 1)
      return "`" + name.name + "`";
    return formatv("`{0}`[{1}]", name.name, id - name.first);
  }
  if (id == 0)
    return "the CTA's barrier";
  return formatv("named barrier {0}", id);
}

std::string machine::count(int64_t number, llvm::StringRef noun) {
  return formatv("{0} {1}{2}", number, noun, number == 1 ? "" : "s");
}

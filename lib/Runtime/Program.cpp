//===- Program.cpp - Launching the steps of a plan ------------------------===//

#include "cake/Runtime/Program.h"

#include "Fill.h"
#include "TensorMap.h"
#include "cake/Target/Target.h"

using namespace cake;
using namespace cake::runtime;

namespace {
/// A kernel on one device.
struct Function {
  abi::Handle handle = nullptr;
  int64_t residentCtas = 0;
  /// One for each parameter that is a tensor map.
  std::deque<TensorMapCache> maps;
};

/// The shape of one launch, as the driver takes it.
class Configuration {
public:
  Configuration(const plan::Kernel &kernel, std::array<unsigned, 3> grid,
                abi::Handle stream)
      : clusterSize(kernel.cluster[0] * kernel.cluster[1] * kernel.cluster[2]),
        config{{grid[0], grid[1], grid[2]}, {kernel.threads, 1, 1},
               kernel.sharedBytes,          stream,
               attributes.data(),           0} {
    if (clusterSize > 1)
      add({abi::kClusterDimension,
           {kernel.cluster[0], kernel.cluster[1], kernel.cluster[2]}});
  }
  Configuration(const Configuration &) = delete;
  Configuration &operator=(const Configuration &) = delete;

  void add(const abi::LaunchAttribute &attribute) {
    attributes[config.attributeCount++] = attribute;
  }
  unsigned getClusterSize() const { return clusterSize; }
  const abi::LaunchConfig *get() const { return &config; }

private:
  unsigned clusterSize;
  /// The cluster, and how the launch is ordered.
  std::array<abi::LaunchAttribute, 2> attributes = {};
  abi::LaunchConfig config;
};
} // namespace

/// The program on one device.
class Program::Loaded {
public:
  Loaded(Gpu &gpu, const plan::Plan &plan)
      : gpu(gpu), plan(plan), functions(plan.kernels.size()) {}

  /// What the plan's expressions see. It refers to this object.
  plan::Device getDevice() const { return {gpu.info.multiprocessors, *this}; }
  int64_t operator()(const plan::Kernel &kernel) const {
    return functions[&kernel - plan.kernels.data()].residentCtas;
  }

  // These need the context to be current.
  llvm::Error load(const std::string &cubin, bool watchdog);
  llvm::Error run(llvm::ArrayRef<plan::Value> values, abi::Handle stream,
                  Workspace workspace);

  Gpu &gpu;
  Module module;

private:
  llvm::Error loadKernel(const plan::Kernel &kernel, Function &function);
  llvm::Error launchKernel(const plan::Launch &launch, abi::Handle stream,
                           bool mayOverlap);

  const plan::Plan &plan;
  std::deque<Function> functions;
};

llvm::Error Program::Loaded::load(const std::string &cubin, bool watchdog) {
  OutsideCapture outside(gpu.driver);
  CAKE_TRY(gpu.loadModule(cubin, watchdog).moveInto(module));
  for (auto [kernel, function] : llvm::zip(plan.kernels, functions))
    CAKE_TRY(loadKernel(kernel, function));
  return llvm::Error::success();
}

llvm::Error Program::Loaded::loadKernel(const plan::Kernel &kernel,
                                        Function &function) {
  const Driver &driver = gpu.driver;
  auto check = [&](abi::Result result, const char *action) {
    return driver.check(result, llvm::Twine(action) + " `" + kernel.name + "`");
  };
  CAKE_TRY(check(
      driver.getFunction(&function.handle, module.handle, kernel.name.c_str()),
      "find the cubin's kernel"));
  CAKE_TRY(check(driver.setFunctionOption(function.handle,
                                          abi::kMaxDynamicSharedBytes,
                                          static_cast<int>(kernel.sharedBytes)),
                 "reserve shared memory for"));
  Configuration shape(kernel, kernel.cluster, nullptr);
  bool clustered = shape.getClusterSize() > 1;
  int count = 0;
  CAKE_TRY(check(
      clustered ? driver.getActiveClusters(&count, function.handle, shape.get())
                : driver.getCtaOccupancy(&count, function.handle,
                                         static_cast<int>(kernel.threads),
                                         kernel.sharedBytes),
      "work out the occupancy of"));
  function.residentCtas =
      int64_t{count} *
      (clustered ? int64_t{shape.getClusterSize()} : gpu.info.multiprocessors);
  // A persistent grid would be empty, and the launch would silently do nothing.
  if (count == 0)
    return deviceError("GPU {0} has no room for one {1} of `{2}`", gpu.index,
                       clustered ? "cluster" : "CTA", kernel.name);
  for (const plan::Parameter &parameter : kernel.parameters)
    if (parameter.kind == plan::Parameter::Kind::TensorMap)
      function.maps.emplace_back();
  return llvm::Error::success();
}

llvm::Error Program::Loaded::launchKernel(const plan::Launch &launch,
                                          abi::Handle stream, bool mayOverlap) {
  const plan::Kernel &kernel = *launch.kernel;
  Function &function = functions[&kernel - plan.kernels.data()];
  llvm::SmallVector<abi::TensorMap, 8> maps;
  maps.resize_for_overwrite(function.maps.size());
  llvm::SmallVector<void *, 32> parameters;
  size_t mapIndex = 0;
  // The driver copies as many bytes as each parameter has. On a little-endian
  // host those are the low ones of a 64-bit value.
  for (const plan::Parameter &parameter : kernel.parameters) {
    const void *value = nullptr;
    unsigned index = parameter.index;
    switch (parameter.kind) {
    case plan::Parameter::Kind::Pointer:
      value = static_cast<const void *>(&launch.arguments[index].data);
      break;
    case plan::Parameter::Kind::Scalar:
      value = &launch.arguments[index].bits;
      break;
    case plan::Parameter::Kind::Size:
      value = &launch.sizes[index];
      break;
    case plan::Parameter::Kind::Stride:
      value = &launch.arguments[index].strides[parameter.dimension];
      break;
    case plan::Parameter::Kind::TensorMap:
      CAKE_TRY(function.maps[mapIndex].get(
          gpu, parameter, launch.arguments[index],
          kernel.signature.arguments[index].name, maps[mapIndex]));
      value = &maps[mapIndex++];
      break;
    }
    parameters.push_back(const_cast<void *>(value));
  }
  Configuration shape(kernel, launch.grid, stream);
  if (kernel.cooperative)
    shape.add({abi::kCooperative, {1}});
  else if (kernel.overlaps() && mayOverlap)
    shape.add({abi::kProgrammaticOrder, {1}});
  return gpu.driver.check(gpu.driver.launch(shape.get(), function.handle,
                                            parameters.data(), nullptr),
                          llvm::Twine("launch `") + kernel.name + "`");
}

llvm::Error Program::Loaded::run(llvm::ArrayRef<plan::Value> values,
                                 abi::Handle stream, Workspace workspace) {
  auto actions =
      plan::resolve(plan, values, workspace.data, workspace.bytes, getDevice());
  CAKE_TRY(actions.takeError());
  // A kernel may use its counters before it waits, so it overlaps no fill.
  bool followsFill = false;
  for (const plan::Action &action : *actions) {
    if (!action.launch.kernel)
      CAKE_TRY(fill(gpu.driver, action.filled, action.bits, stream));
    else if (llvm::is_contained(action.launch.grid, 0U))
      continue;
    else
      CAKE_TRY(launchKernel(action.launch, stream, !followsFill));
    followsFill = !action.launch.kernel;
  }
  return llvm::Error::success();
}

Program::Program(Driver &driver, plan::Plan plan, std::string cubin,
                 bool watchdog)
    : driver(driver), plan(std::move(plan)), cubin(std::move(cubin)),
      watchdog(watchdog), loaded(driver.gpus.size()) {}

Program::~Program() {
  for (Loaded *entry : loaded)
    delete entry;
}

llvm::Expected<std::unique_ptr<Program>>
Program::create(plan::Plan plan, std::string cubin, bool watchdog) {
  llvm::Expected<Driver &> driver = Driver::get();
  CAKE_TRY(driver.takeError());
  return std::unique_ptr<Program>(
      new Program(*driver, std::move(plan), std::move(cubin), watchdog));
}

llvm::Expected<Program::Loaded *> Program::getLoaded(int device) {
  llvm::Expected<Gpu &> gpu = driver.getGpu(device);
  CAKE_TRY(gpu.takeError());
  std::atomic<Loaded *> &slot = loaded[gpu->index];
  if (Loaded *entry = slot)
    return entry;
  std::lock_guard lock(loading);
  if (Loaded *entry = slot)
    return entry;
  for (const plan::Kernel &kernel : plan.kernels) {
    const Target *target = findTarget(kernel.target);
    if (!target || static_cast<int>(target->capability) != gpu->info.capability)
      return deviceError("`{0}` is compiled for {1}, but GPU {2} ({3}) is "
                         "sm_{4}",
                         kernel.name, kernel.target, gpu->index, gpu->info.name,
                         gpu->info.capability);
  }
  auto entry = std::make_unique<Loaded>(*gpu, plan);
  CAKE_TRY(gpu->enter([&] { return entry->load(cubin, watchdog); }));
  return slot = entry.release();
}

llvm::Error Program::load(int device) { return getLoaded(device).takeError(); }

llvm::Expected<uint64_t>
Program::workspaceBytes(llvm::ArrayRef<plan::Value> values, int device) {
  llvm::Expected<Gpu &> gpu = driver.getGpu(device);
  CAKE_TRY(gpu.takeError());
  return plan::workspaceBytes(plan, values, {gpu->info.multiprocessors, {}});
}

llvm::Error Program::launch(llvm::ArrayRef<plan::Value> values, int device,
                            void *stream, std::optional<Workspace> workspace) {
  Loaded *entry = nullptr;
  CAKE_TRY(getLoaded(device).moveInto(entry));
  uint64_t bytes = 0;
  if (!workspace && !plan.program.workspaces.empty())
    CAKE_TRY(workspaceBytes(values, device).moveInto(bytes));
  return entry->gpu.enter([&] {
    if (bytes == 0)
      return entry->run(values, stream, workspace.value_or(Workspace()));
    return entry->gpu.withStreamBuffer(stream, bytes, [&](void *buffer) {
      return entry->run(values, stream, {buffer, bytes});
    });
  });
}

std::optional<Timeout> Program::getTimeout() const {
  for (const Loaded *entry : loaded) {
    if (!entry || !entry->module.watchdog.host)
      continue;
    const auto *words =
        static_cast<const volatile uint32_t *>(entry->module.watchdog.host);
    if (words[0] != 0)
      return Timeout{words[0], words[1], words[2]};
  }
  return std::nullopt;
}

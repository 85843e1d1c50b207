//===- Print.cpp - Plans to JSON ------------------------------------------===//
//
// Members that have their default value are left out.
//
//===----------------------------------------------------------------------===//

#include "Detail.h"
#include "llvm/Support/JSON.h"

using namespace cake::plan;
namespace json = llvm::json;

namespace {
class Printer {
public:
  explicit Printer(llvm::raw_ostream &stream) : out(stream) {}

  void print(const Plan &plan) {
    out.object([&] {
      out.attribute("format", detail::kFormatName);
      out.attribute("version", detail::kFormatVersion);
      member("program", plan.program);
      list("kernels", plan.kernels);
    });
  }

  void print(const Kernel &kernel) {
    out.object([&] {
      member("name", kernel.name);
      member("target", kernel.target);
      members(kernel.signature);
      list("grid", kernel.grid);
      if (kernel.cluster != Kernel().cluster)
        list("cluster", kernel.cluster);
      out.attribute("threads", kernel.threads);
      unless(0U, "shared", kernel.sharedBytes);
      out.attribute("registers", kernel.registers);
      list("parameters", kernel.parameters);
      unless(false, "cooperative", kernel.cooperative);
      unless(false, "dependent", kernel.dependent);
    });
  }

  void print(const Program &program) {
    workspaces = program.workspaces;
    out.object([&] {
      member("name", program.name);
      members(program.signature);
      list("routes", program.routes);
      list("workspaces", program.workspaces);
      list("steps", program.steps);
    });
  }

private:
  template <typename T> void member(llvm::StringRef key, const T &value) {
    out.attributeBegin(key);
    print(value);
    out.attributeEnd();
  }

  template <typename T> void unless(T usual, llvm::StringRef key, T value) {
    if (value != usual)
      out.attribute(key, value);
  }

  template <typename Range> void list(llvm::StringRef key, const Range &items) {
    if (!items.empty())
      out.attributeArray(key, [&] {
        for (const auto &item : items)
          print(item);
      });
  }

  void members(const Signature &value) {
    signature = &value;
    list("sizes", value.sizes);
    list("arguments", value.arguments);
    list("requirements", value.requirements);
  }

  /// Refers to `items[index]` by name, or by position if the name is not its
  /// alone.
  template <typename Range>
  void reference(llvm::StringRef key, const Range &items, unsigned index) {
    if (index < items.size() && llvm::count_if(
                                    items,
                                    [&](const auto &item) {
                                      return item.name == items[index].name;
                                    }) == 1)
      member(key, items[index].name);
    else
      out.attribute(key, index);
  }

  void print(unsigned number) { out.value(number); }

  void print(const std::string &text) {
    out.value(json::isUTF8(text) ? text : json::fixUTF8(text));
  }

  void print(const Expr &expr) {
    if (expr.kind == Expr::Kind::Constant)
      return out.value(expr.value);
    if (expr.kind == Expr::Kind::Size)
      return print(signature->sizes[expr.value].name);
    out.array([&] {
      for (const detail::Operator &entry : detail::getOperators())
        if (entry.kind == expr.kind)
          out.value(entry.name);
      for (const Expr &operand : expr.operands)
        print(operand);
    });
  }

  void print(const Size &size) {
    Size usual;
    if (size.min == usual.min && size.max == usual.max && size.multipleOf == 1)
      return print(size.name);
    out.object([&] {
      member("name", size.name);
      unless(usual.min, "min", size.min);
      unless(usual.max, "max", size.max);
      unless(usual.multipleOf, "multiple_of", size.multipleOf);
    });
  }

  void print(const Argument &argument) {
    out.object([&] {
      member("name", argument.name);
      out.attribute("dtype", getName(argument.dtype));
      if (!argument.isTensor)
        return;
      out.attributeArray("shape", [&] {
        for (const Expr &extent : argument.shape)
          print(extent);
      });
      unless<llvm::StringRef>(
          "in", "access",
          detail::kAccessNames[static_cast<unsigned>(argument.access)]);
      unless(false, "strided", argument.strided);
      unless(Argument().alignment, "alignment", argument.alignment);
      const Precondition &promise = argument.precondition;
      if (promise.min)
        member("min", *promise.min);
      if (promise.max)
        member("max", *promise.max);
      unless(false, "sorted", promise.sorted);
      unless(false, "distinct", promise.distinct);
      unless(false, "constant", argument.constant);
      if (argument.route)
        member("route", *argument.route);
    });
  }

  void print(const Requirement &requirement) {
    out.object([&] {
      member("condition", requirement.condition);
      member("message", requirement.message);
    });
  }

  void print(const Route &route) {
    out.object([&] {
      member("name", route.name);
      member("guard", route.guard);
      list("requirements", route.requirements);
    });
  }

  void print(const Parameter &parameter) {
    out.object([&] {
      llvm::StringRef key =
          detail::kParameterNames[static_cast<unsigned>(parameter.kind)];
      if (parameter.kind == Parameter::Kind::Size)
        reference(key, signature->sizes, parameter.index);
      else
        reference(key, signature->arguments, parameter.index);
      if (parameter.kind == Parameter::Kind::Stride)
        out.attribute("dimension", parameter.dimension);
      if (parameter.kind == Parameter::Kind::TensorMap) {
        list("box", parameter.box);
        unless(0U, "swizzle", parameter.swizzle);
        unless(false, "stores", parameter.stores);
      }
    });
  }

  void print(const Operand &operand) {
    out.object([&] {
      switch (operand.kind) {
      case Operand::Kind::Argument:
        return reference("argument", signature->arguments, operand.index);
      case Operand::Kind::Workspace:
        return reference("workspace", workspaces, operand.index);
      case Operand::Kind::Integer:
        return member("integer", operand.value);
      case Operand::Kind::Bits:
        return out.attribute("bits", operand.bits);
      }
    });
  }

  void print(const Step &step) {
    out.object([&] {
      if (step.kind == Step::Kind::Launch)
        member("launch", step.kernel);
      list(step.kind == Step::Kind::Launch ? "operands" : "fill",
           step.operands);
      if (step.guard.kind != Expr::Kind::Constant || step.guard.value != 1)
        member("guard", step.guard);
      if (step.route)
        member("route", *step.route);
    });
  }

  json::OStream out;
  const Signature *signature = nullptr;
  llvm::ArrayRef<Argument> workspaces;
};
} // namespace

template <typename T> static std::string printed(const T &value) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  Printer(stream).print(value);
  return text;
}

std::string cake::plan::toJson(const Plan &plan) { return printed(plan); }
std::string cake::plan::toJson(const Kernel &kernel) { return printed(kernel); }
std::string cake::plan::toJson(const Program &program) {
  return printed(program);
}

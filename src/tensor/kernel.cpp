// A user's kernel gets a Foreign node. Its source gains a few lines that make the compiler check the arguments.
#include "mind/kernel.h"

#include <algorithm>

#include "tensor/check.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind {
namespace detail {
namespace {

using namespace uop;
using support::text;
using Passing = Routine::Passing;

/// `void` for those that C has no type for.
std::string_view c_type(DType dtype) {
  constexpr std::array names{"void",     "int8_t", "int16_t", "int32_t", "int64_t", "uint8_t", "uint16_t", "uint32_t",
                             "uint64_t", "void",   "void",    "void",    "void",    "float",   "double"};
  return names.at(static_cast<size_t>(dtype));
}

/// Adds an entry of the kind that rendered kernels have.
std::string with_c_entry(const Routine& routine, const UOps& arguments) {
  std::vector<std::string> passed;
  for (const Passing passing : routine.passing) {
    const std::string_view type = c_type(arguments[passed.size()].dtype());
    const char* qualifier = passing == Passing::written ? "" : "const ";
    passed.push_back(
        text("*({}{}{}*)(slots + {})", qualifier, type, passing == Passing::value ? "" : "* const", passed.size()));
  }
  std::string strict;
  for (const char* warning : {"incompatible-pointer-types", "int-conversion", "implicit-function-declaration"}) {
    strict += text("#pragma GCC diagnostic error \"-W{}\"\n", warning);
  }
  return text(R"(#include <stdint.h>
#line 1 "{0}.c"
{1}
#line 1 "the call of {0}"
{2}#ifndef __clang__
#pragma GCC diagnostic error "-Wdiscarded-qualifiers"
#endif
void call_{0}(const uint64_t* slots, int core_id, int core_count, void* scratch) {{
  {0}({3});
}}
)",
              routine.name, routine.source, strict, support::join(passed));
}

/// A launch hands over bytes, and converts nothing. An integer of any width finds its value in the low ones.
std::string with_cuda_check(const Routine& routine, const UOps& arguments) {
  std::string checks;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const DType dtype = arguments[i].dtype();
    const Passing passing = routine.passing[i];
    const int number = (dtype == f32 || dtype == f64 ? -1 : 1) * size_of(dtype);
    const std::string test =
        passing == Passing::value
            ? text("P{0}::depth == 0 && ({1} > 0 ? P{0}::number > 0 : P{0}::number == {1})", i, number)
            : text("P{0}::depth == 1 && P{0}::is_const == {2} && (P{0}::number == 0 || P{0}::number == {1})", i, number,
                   passing == Passing::read);
    const char* kind = passing == Passing::value  ? "a number in"
                       : passing == Passing::read ? "a pointer to const"
                                                  : "a pointer to";
    checks +=
        text("using P{0} = decltype(nth<{0}>({1}));\nstatic_assert({2}, \"parameter {0} of {1} must take {3} {4}\");\n",
             i, routine.name, test, kind, name_of(dtype));
  }
  return text(R"({1}
#line 1 "the call of {0}"
namespace mind_check {{
template <class T> struct Of {{ enum {{ depth = 0, is_const = false, number = sizeof(T) }}; }};
template <> struct Of<void> {{ enum {{ depth = 0, is_const = false, number = 0 }}; }};
template <> struct Of<float> {{ enum {{ depth = 0, is_const = false, number = -4 }}; }};
template <> struct Of<double> {{ enum {{ depth = 0, is_const = false, number = -8 }}; }};
template <class T> struct Of<T*> {{ enum {{ depth = Of<T>::depth + 1, is_const = false, number = Of<T>::number }}; }};
template <class T> struct Of<const T*> : Of<T*> {{ enum {{ is_const = true }}; }};
template <int n, class T, class... Rest> struct Nth : Nth<n - 1, Rest...> {{}};
template <class T, class... Rest> struct Nth<0, T, Rest...> : Of<T> {{}};
template <int n, class... T> __device__ Nth<n, T...> nth(void (*)(T...));
template <class... T> __device__ char (&count(void (*)(T...)))[sizeof...(T) + 1];
static_assert(sizeof(count({0})) == {2} + 1, "{0} must have {2} parameters");
{3}}}
)",
              routine.name, routine.source, arguments.size(), checks);
}

UOps grid_of(const KernelLaunch& launch) {
  UOps grid;
  for (const Shape& extents : {launch.grid, launch.block}) {
    UOps three = checked_shape("Kernel", extents);
    if (three.size() > 3) throw ShapeError("Kernel: a grid and a block have at most three extents");
    three.resize(3, index(1));
    grid.insert(grid.end(), three.begin(), three.end());
  }
  grid.push_back(checked_shape("Kernel", {launch.shared_bytes})[0]);
  return grid;
}

}  // namespace

struct KernelCall {
  using Language = Kernel::Language;

  const Kernel& kernel;
  const std::vector<KernelArgument>& given;
  device::Device& device = find_device();

  std::vector<Tensor> results(const KernelLaunch& launch) const {
    check_launch(launch);
    Routine routine{kernel.name_, kernel.source_, kernel.address_, {}};
    UOps arguments;
    for (const KernelArgument& argument : given) {
      routine.passing.push_back(argument.output_                       ? Passing::written
                                : argument.number_ || argument.extent_ ? Passing::value
                                                                       : Passing::read);
      arguments.push_back(node_of(argument, arguments.size()));
      if (kernel.language_ == Language::host)
        check_parameter(arguments.size() - 1, routine.passing.back(), arguments.back());
    }
    if (for_gpu()) routine.source = with_cuda_check(routine, arguments);
    if (kernel.language_ == Language::c)
      routine = {"call_" + routine.name, with_c_entry(routine, arguments), 0, routine.passing};

    arguments.insert(arguments.begin(), tuple(grid_of(launch)));
    const UOp call = make(Op::Foreign, arguments, routine);
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].output_) outputs.push_back(result("Kernel", get(call, i), &device));
    }
    if (outputs.empty()) throw Error("Kernel: without a KernelOutput among its arguments it would never run");
    return outputs;
  }

  device::Device& find_device() const {
    for (const KernelArgument& argument : given) {
      const Tensor& tensor = argument.output_ ? argument.output_->initial_ : argument.input_;
      if (tensor.defined()) return device_of(graph_of(tensor));
    }
    return current_context().default_device();
  }

  bool for_gpu() const { return kernel.language_ == Language::cuda || kernel.language_ == Language::hip; }

  void check_launch(const KernelLaunch& launch) const {
    const auto [needed, place] = kernel.language_ == Language::cuda  ? std::pair(Target::Language::cuda, "CUDA")
                                 : kernel.language_ == Language::hip ? std::pair(Target::Language::hip, "HIP")
                                                                     : std::pair(Target::Language::c, "the CPU");
    if (device.properties().source_language != needed) {
      fail<DeviceError>("Kernel: {} is for {}, but its tensors are on {}", kernel.name_, place, device.name());
    }
    if (launch.grid.empty() == for_gpu() || launch.block.empty() == for_gpu()) {
      throw ShapeError("Kernel: a GPU's kernel needs a grid and a block, and one for the CPU takes neither");
    }
    if (kernel.language_ != Language::host) return;
    if (kernel.address_ == 0) throw Error("Kernel: the function is null");
    if (given.size() != kernel.parameters_.size()) {
      fail<ShapeError>("Kernel: the function has {} parameters, not {}", kernel.parameters_.size(), given.size());
    }
  }

  UOp node_of(const KernelArgument& argument, size_t position) const {
    if (argument.output_) {
      const KernelOutput& output = *argument.output_;
      check_dtype("Kernel", output.dtype_);
      return output.initial_.defined() ? graph_of(output.initial_)
                                       : filled(checked_shape("Kernel", output.shape_), output.dtype_, 0);
    }
    if (!argument.number_ && !argument.extent_) return graph_of(argument.input_);
    // A function's own parameter says what a number becomes. Elsewhere, integers fill their slots.
    const bool declared = kernel.language_ == Language::host && !kernel.parameters_[position].pointer;
    const DType own = is_float(argument.dtype_) || argument.dtype_ == u64 ? argument.dtype_ : i64;
    const DType dtype = declared ? *kernel.parameters_[position].dtype : own;
    if (is_float(argument.dtype_) && !is_float(dtype)) {
      fail<DTypeError>("Kernel: parameter {} takes {}, not {}", position, name_of(dtype), name_of(argument.dtype_));
    }
    if (argument.extent_ && argument.extent_->is_symbolic()) {
      const UOp extent = Access::extent(*argument.extent_);
      require_holds("Kernel", dtype, extent.bounds().max);
      return cast(extent, dtype);
    }
    const Scalar value = argument.extent_ ? Scalar(argument.extent_->value()) : *argument.number_;
    require_holds("Kernel", dtype, value);
    return number(value, dtype, device);
  }

  void check_parameter(size_t position, Passing passing, const UOp& argument) const {
    const auto [dtype, pointer, writable] = kernel.parameters_[position];
    if (passing != (writable ? Passing::written : pointer ? Passing::read : Passing::value)) {
      fail<DTypeError>("Kernel: parameter {} takes {}", position,
                       writable  ? "a KernelOutput, as it points to something that is not const"
                       : pointer ? "a tensor"
                                 : "a number");
    }
    if (dtype && *dtype != argument.dtype()) {
      fail<DTypeError>("Kernel: parameter {} takes {}, not {}", position, name_of(*dtype), name_of(argument.dtype()));
    }
  }
};

}  // namespace detail

Kernel::Kernel(Language language, std::string name, std::string source)
    : language_(language), name_(std::move(name)), source_(std::move(source)) {
  const auto is_letter = [](char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto is_allowed = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); };
  if (!is_letter(name_[0]) || !std::ranges::all_of(name_, is_allowed)) {
    detail::fail<Error>("Kernel: '{}' is not the name of a function; the name comes first, then the source",
                        name_.substr(0, 40));
  }
}

std::vector<Tensor> Kernel::operator()(const std::vector<KernelArgument>& arguments, const KernelLaunch& launch) const {
  return detail::KernelCall{*this, arguments}.results(launch);
}

}  // namespace mind

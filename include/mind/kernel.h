// Users' own kernels, as nodes of the graph.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mind/tensor.h"

namespace mind {
namespace detail {
struct KernelCall;
}

/// An array that a kernel writes. It starts as zeros, or as a copy of a tensor, which stays as it is.
class KernelOutput {
 public:
  KernelOutput(Shape shape, DType dtype) : shape_(std::move(shape)), dtype_(dtype) {}
  explicit KernelOutput(Tensor initial) : initial_(std::move(initial)) {}

 private:
  friend struct detail::KernelCall;
  Shape shape_;
  DType dtype_ = f32;
  Tensor initial_;
};

/// A tensor is passed as a pointer to const, an output as a pointer, and a number or an extent by value. Arrays are
/// dense and row-major.
class KernelArgument {
 public:
  KernelArgument(Tensor input) : input_(std::move(input)) {}
  KernelArgument(KernelOutput output) : output_(std::move(output)) {}
  KernelArgument(Dim extent) : extent_(std::move(extent)) {}
  template <detail::Number T>
  KernelArgument(T number) : number_(number), dtype_(dtype_of<T>) {}

 private:
  friend struct detail::KernelCall;
  Tensor input_;
  std::optional<KernelOutput> output_;
  std::optional<Dim> extent_;
  std::optional<Scalar> number_;
  DType dtype_ = i64;
};

/// For CUDA and HIP: up to three extents each, x first.
struct KernelLaunch {
  Shape grid = {}, block = {};
  Dim shared_bytes = 0;
};

/// It runs when a result is needed, and not at all if none is, so it should have no effect but on its outputs.
class Kernel {
 public:
  /// A function of this program, called through libffi on CPU tensors. It must not throw. Its parameters are numbers,
  /// and pointers to numbers or to void.
  template <class... Parameters>
  explicit Kernel(void (*function)(Parameters...)) : Kernel(Language::host, "function", {}) {
    address_ = reinterpret_cast<uintptr_t>(function);
    parameters_ = {describe<Parameters>()...};
  }
  /// The function `name` in C source, for CPU tensors.
  static Kernel c(std::string name, std::string source) { return {Language::c, std::move(name), std::move(source)}; }
  /// The `__global__` function `name` in CUDA C++ source, which NVRTC compiles.
  static Kernel cuda(std::string name, std::string source) {
    return {Language::cuda, std::move(name), std::move(source)};
  }
  /// The same in HIP, which hiprtc compiles.
  static Kernel hip(std::string name, std::string source) {
    return {Language::hip, std::move(name), std::move(source)};
  }

  /// Takes the arguments in the order of the function's parameters, and returns the outputs among them.
  [[nodiscard]] std::vector<Tensor> operator()(const std::vector<KernelArgument>& arguments,
                                               const KernelLaunch& launch = {}) const;

 private:
  friend struct detail::KernelCall;
  enum class Language : uint8_t { host, c, cuda, hip };
  struct Parameter {
    /// None for a pointer to void.
    std::optional<DType> dtype;
    bool pointer, writable;
  };

  Kernel(Language language, std::string name, std::string source);

  template <class T>
  static Parameter describe() {
    using Target = std::remove_pointer_t<T>;
    Parameter parameter{{}, std::is_pointer_v<T>, std::is_pointer_v<T> && !std::is_const_v<Target>};
    if constexpr (!std::is_void_v<Target>) parameter.dtype = dtype_of<std::remove_cv_t<Target>>;
    return parameter;
  }

  Language language_;
  std::string name_, source_;
  uintptr_t address_ = 0;
  std::vector<Parameter> parameters_;
};

}  // namespace mind

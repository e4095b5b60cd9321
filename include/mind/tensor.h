// The tensor, and the ways to make one.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <type_traits>
#include <vector>

#include "mind/device.h"
#include "mind/dtype.h"
#include "mind/shape.h"

namespace mind {

namespace detail {
struct TensorState;
}

/// A handle: copies name the same tensor, and `=` rebinds. Operations only describe their results, which are computed,
/// fused, when they are read. A derived tensor is a value, not an alias: it doesn't see a later `assign`.
class Tensor {
 public:
  /// Names no tensor until it is rebound; any other use throws.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  bool defined() const { return state_ != nullptr; }
  Shape shape() const;
  Dim size(int axis) const;
  int rank() const;
  int64_t numel() const;
  DType dtype() const;
  Device device() const;

  /// One extent may be -1.
  [[nodiscard]] Tensor reshape(const Shape& shape) const;
  /// Repeats axes of extent 1, and may add leading ones. -1 keeps an extent.
  [[nodiscard]] Tensor expand(const Shape& shape) const;
  [[nodiscard]] Tensor permute(const Axes& axes) const;
  [[nodiscard]] Tensor transpose(int first, int second) const;
  [[nodiscard]] Tensor flip(const Axes& axes) const;
  [[nodiscard]] Tensor operator[](int64_t position) const;
  /// Negative bounds count from the end, and bounds past either end are clamped. The step is positive.
  [[nodiscard]] Tensor slice(int axis, const Dim& start, const Dim& stop, int64_t step = 1) const;
  /// `length` elements from `start`, which counts from the end if it is negative. A start that is a scalar tensor is
  /// checked as an index is.
  [[nodiscard]] Tensor narrow(int axis, const Dim& start, const Dim& length) const;
  [[nodiscard]] Tensor narrow(int axis, const Tensor& start, const Dim& length) const;
  /// As `operator[]`, along any axis.
  [[nodiscard]] Tensor select(int axis, const Dim& position) const;
  /// Drops every axis of extent 1, or those among `axes`.
  [[nodiscard]] Tensor squeeze() const;
  [[nodiscard]] Tensor squeeze(const Axes& axes) const;
  [[nodiscard]] Tensor unsqueeze(int axis) const;
  /// Joins the axes from `first` to `last`, both included.
  [[nodiscard]] Tensor flatten(int first = 0, int last = -1) const;
  /// Makes several axes of one. One extent may be -1.
  [[nodiscard]] Tensor unflatten(int axis, const Shape& extents) const;
  [[nodiscard]] Tensor movedim(int from, int to) const;
  /// Tiles each axis so many times, and may add leading ones.
  [[nodiscard]] Tensor repeat(const Shape& times) const;
  /// Windows of `size` along `axis`, `step` apart. A new last axis runs within each.
  [[nodiscard]] Tensor unfold(int axis, int64_t size, int64_t step) const;
  /// Drops the two axes, and appends their diagonal. A positive offset is above the main one.
  [[nodiscard]] Tensor diagonal(int64_t offset = 0, int first = 0, int second = 1) const;
  /// Parts of `size`, of which the last may be shorter; or parts of these sizes, which must add up.
  [[nodiscard]] std::vector<Tensor> split(int64_t size, int axis = 0) const;
  [[nodiscard]] std::vector<Tensor> split(const Shape& sizes, int axis = 0) const;
  /// At most `count` parts, all but the last of one size.
  [[nodiscard]] std::vector<Tensor> chunk(int64_t count, int axis = 0) const;
  [[nodiscard]] std::vector<Tensor> unbind(int axis = 0) const;

  /// The same bits, as another type of the same size.
  [[nodiscard]] Tensor bitcast(DType dtype) const;
  [[nodiscard]] Tensor cast(DType dtype) const;
  [[nodiscard]] Tensor to(Device device) const;
  [[nodiscard]] Tensor detach() const;
  [[nodiscard]] Tensor clone() const;

  /// Needs the same shape, dtype and device. Seen through every copy of this handle, and by no tensor derived earlier.
  void assign(const Tensor& value) const&;
  /// Assigns the part that begins at `start` along `axis` and is as long as `value`.
  void assign_slice(int axis, const Dim& start, const Tensor& value) const&;
  void assign_slice(int axis, const Tensor& start, const Tensor& value) const&;
  // These throw if nothing else names this tensor, as in `x[0].assign(y)`: that could have no effect.
  void assign(const Tensor& value) const&& { named().assign(value); }
  void assign_slice(int axis, const Dim& start, const Tensor& value) const&& {
    named().assign_slice(axis, start, value);
  }
  void assign_slice(int axis, const Tensor& start, const Tensor& value) const&& {
    named().assign_slice(axis, start, value);
  }

  /// Computes it now, perhaps asynchronously, and returns it.
  Tensor realize() const;

  /// Waits for the one element, and converts it.
  template <class T>
  T item() const {
    T value{};
    read(dtype_of<T>, &value, true);
    return value;
  }

  /// Waits for the elements, and converts them. Row-major.
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> values(readable_size());
    read(dtype_of<T>, values.data(), false);
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

 private:
  friend struct detail::Access;
  const Tensor& named() const;
  /// Computes it first, so that a tensor that is too large throws LimitError before the host allocates for it.
  size_t readable_size() const;
  void read(DType dtype, void* destination, bool single) const;

  std::shared_ptr<detail::TensorState> state_;
};

/// Computes them in one schedule, so that they share what they have in common.
void realize(const std::vector<Tensor>& tensors);
/// Waits for all that was computed or assigned, and throws IndexError if an index was out of range.
void synchronize();
/// Whether its elements have been computed, so that a read would not wait for them. It starts no work: see `realize`.
[[nodiscard]] bool is_ready(const Tensor& tensor);
/// As NumPy prints, eliding the middle of a large tensor.
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

namespace detail {
Tensor from_host(const void* data, size_t count, DType dtype, const Shape& shape);
[[noreturn]] void throw_ragged();

template <class T>
using Nested = std::initializer_list<T>;

/// Collects nested braces, checking that they are rectangular.
template <class Element>
struct Literal {
  std::vector<std::conditional_t<std::is_same_v<Element, bool>, uint8_t, Element>> values;
  std::vector<size_t> shape;

  template <class T>
  void add(Nested<T> items, size_t depth) {
    if (depth == shape.size()) shape.push_back(items.size());
    if (shape[depth] != items.size()) throw_ragged();
    for (const T& item : items) {
      if constexpr (std::is_arithmetic_v<T>) {
        values.push_back(static_cast<Element>(item));
      } else {
        add(item, depth + 1);
      }
    }
  }
};

template <class T, class List>
Tensor from_literal(List items) {
  using Element = std::conditional_t<std::is_floating_point_v<T>, float,
                                     std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>>;
  Literal<Element> literal;
  literal.add(items, 0);
  return from_host(literal.values.data(), literal.values.size(), dtype_of<Element>, literal.shape);
}

template <class T>
concept Number = std::is_arithmetic_v<T>;
}  // namespace detail

/// Floating literals make f32, and integer literals i64. Braces nest up to five deep.
Tensor tensor(Scalar value);
// Spelled out, as Clang deduces nothing from nested braces through an alias.
template <detail::Number T>
Tensor tensor(std::initializer_list<T> values) {
  return detail::from_literal<T>(values);
}
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> values) {
  return detail::from_literal<T>(values);
}
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<std::initializer_list<T>>> values) {
  return detail::from_literal<T>(values);
}
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<std::initializer_list<std::initializer_list<T>>>> values) {
  return detail::from_literal<T>(values);
}
template <detail::Number T>
Tensor tensor(
    std::initializer_list<std::initializer_list<std::initializer_list<std::initializer_list<std::initializer_list<T>>>>>
        values) {
  return detail::from_literal<T>(values);
}

/// Copies the values, and keeps their element type. One extent may be -1.
template <detail::Number T>
Tensor tensor(const std::vector<T>& values, const Shape& shape) {
  if constexpr (std::is_same_v<T, bool>) {
    return detail::from_host(std::vector<uint8_t>(values.begin(), values.end()).data(), values.size(), bool_, shape);
  } else {
    return detail::from_host(values.data(), values.size(), dtype_of<T>, shape);
  }
}

Tensor zeros(const Shape& shape, DType dtype = f32);
Tensor ones(const Shape& shape, DType dtype = f32);
Tensor full(const Shape& shape, Scalar value, DType dtype = f32);
Tensor arange(const Dim& stop, DType dtype = i64);

}  // namespace mind

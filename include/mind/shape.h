// Extents, shapes and lists of axes.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <utility>
#include <vector>

namespace mind {

namespace detail {
struct Access;
struct Expression;

[[noreturn]] void throw_position(int position, size_t size);
[[noreturn]] void throw_too_large();

template <class R, class Item>
concept RangeOf = requires(const R& range) { Item(*std::begin(range)), std::end(range); };

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// What Shape and Axes share. Negative positions count from the end.
template <class Item>
class List {
 public:
  Item operator[](int position) const {
    const int count = static_cast<int>(items_.size());
    if (position < -count || position >= count) throw_position(position, items_.size());
    return items_[static_cast<size_t>(position < 0 ? position + count : position)];
  }
  size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 protected:
  std::vector<Item> items_;
};
}  // namespace detail

/// A number, or an expression in the bounded symbols of a traced function's dynamic axes.
class Dim {
 public:
  template <std::integral I>
  Dim(I value) : value_(static_cast<int64_t>(value)) {}

  bool is_symbolic() const { return expression_ != nullptr; }
  /// Throws TraceError if it is symbolic.
  int64_t value() const;
  /// It is never below the one or above the other, whatever the symbols are.
  int64_t min() const;
  int64_t max() const;

  /// True only if they are equal for every value of the symbols.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  /// Rounds down.
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim operator%(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return Dim(0) - a; }
  friend std::ostream& operator<<(std::ostream& stream, const Dim& dim);

 private:
  friend struct detail::Access;
  int64_t value_;
  std::shared_ptr<const detail::Expression> expression_;
};

class Shape : public detail::List<Dim> {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> extents) { items_ = extents; }
  template <detail::RangeOf<Dim> Range>
  Shape(const Range& extents) {
    for (const auto& extent : extents) items_.emplace_back(extent);
  }

  bool operator==(const Shape& other) const { return items_ == other.items_; }
  friend std::ostream& operator<<(std::ostream& stream, const Shape& shape);
};

/// One axis or several. Negative axes count from the end.
class Axes : public detail::List<int> {
 public:
  template <std::integral I>
  Axes(I axis) {
    add(axis);
  }
  Axes(bool) = delete;
  Axes(std::initializer_list<int> axes) { items_ = axes; }
  template <class Range>
    requires requires(const Range& range) {
      requires detail::Integer<std::remove_cvref_t<decltype(*std::begin(range))>>;
    }
  Axes(const Range& axes) {
    for (const auto axis : axes) add(axis);
  }

  bool operator==(const Axes& other) const { return items_ == other.items_; }
  friend std::ostream& operator<<(std::ostream& stream, const Axes& axes);

 private:
  template <class I>
  void add(I axis) {
    if (!std::in_range<int>(+axis)) detail::throw_too_large();
    items_.push_back(static_cast<int>(axis));
  }
};

}  // namespace mind

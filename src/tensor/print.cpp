// Tensors as NumPy prints them.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>

#include "mind/movement.h"
#include "support/float_scope.h"
#include "tensor/check.h"
#include "uop/evaluate.h"

namespace mind {
namespace {

using support::text;
using Words = std::vector<std::string>;

constexpr int64_t elide_above = 1000, edge = 3;
constexpr size_t line_width = 75, precision = 8;
/// Enough for any f64 that is printed without an exponent.
constexpr size_t scalar_precision = 21;

/// The parts of a finite float's text. The exponent has its `e` and its sign.
struct Digits {
  std::string whole, fraction, exponent;
};

/// As many as it takes to read the value back, but from `fewest` to `most` after the point.
Digits digits_of(double value, DType dtype, bool scientific, size_t fewest, size_t most) {
  std::string written;
  for (size_t places = fewest; places <= most; ++places) {
    written = scientific ? text("{:#.{}e}", value, places) : text("{:#.{}f}", value, places);
    double read = 0;
    std::from_chars(written.data(), written.data() + written.size(), read);
    if (uop::to_bits(read, dtype) == uop::to_bits(value, dtype)) break;
  }
  const size_t point = written.find('.'), power = std::min(written.find('e'), written.size());
  Digits digits{written.substr(0, point), written.substr(point + 1, power - point - 1), written.substr(power)};
  digits.fraction.erase(std::max(digits.fraction.find_last_not_of('0') + 1, fewest));
  return digits;
}

bool needs_exponents(const std::vector<double>& values, DType dtype, bool scalar) {
  double least = INFINITY, greatest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value)), greatest = std::max(greatest, std::abs(value));
  }
  if (scalar) return greatest >= 1e16 || least < 1e-4;
  const auto rounded = [dtype](double value) { return uop::to_scalar(uop::to_bits(value, dtype), dtype).as<double>(); };
  return greatest >= 1e8 || least < rounded(1e-4) || rounded(greatest / least) > 1e3;
}

Words float_words(const std::vector<double>& values, DType dtype, bool scalar) {
  const support::StrictFloatScope strict;
  const bool scientific = needs_exponents(values, dtype, scalar);
  const size_t most = scalar ? scalar_precision : precision;
  size_t places = scalar && !scientific ? 1 : 0, exponent_width = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    const Digits digits = digits_of(value, dtype, scientific, 0, most);
    places = std::max(places, digits.fraction.size());
    exponent_width = std::max(exponent_width, digits.exponent.size());
  }
  const auto word = [&](double value) -> std::string {
    if (!std::isfinite(value)) return std::isnan(value) ? "nan" : text("{}", value);
    auto [whole, fraction, exponent] = digits_of(value, dtype, scientific, scientific || scalar ? places : 0, places);
    fraction.resize(places, ' ');
    if (scientific) exponent.insert(2, exponent_width - exponent.size(), '0');
    return whole + (scalar && places == 0 ? "" : ".") + fraction + exponent;
  };
  Words words;
  std::ranges::transform(values, std::back_inserter(words), word);
  return words;
}

Words words_of(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (uop::is_float(dtype)) return float_words(tensor.to_vector<double>(), dtype, tensor.rank() == 0);
  Words words;
  for (const int64_t value : tensor.to_vector<int64_t>()) {
    words.push_back(dtype == bool_ ? (value != 0 ? "True" : "False")
                    : dtype == u64 ? std::to_string(static_cast<uint64_t>(value))
                                   : std::to_string(value));
  }
  return words;
}

class Printout {
 public:
  Printout(const Tensor& shown, std::vector<bool> elided)
      : words_(words_of(shown)), shape_(shown.shape()), elided_(std::move(elided)) {
    width_ = shown.dtype() == bool_ && shown.rank() > 0 ? 5 : 0;
    for (const std::string& word : words_) width_ = std::max(width_, word.size());
    write(0);
  }

  const std::string& result() const { return text_; }

 private:
  void write(size_t axis) {
    if (axis == shape_.size()) {
      text_ += text("{:>{}}", words_[next_++], width_);
      return;
    }
    text_ += '[';
    for (int64_t i = 0; i < shape_[static_cast<int>(axis)].value(); ++i) {
      if (elided_[axis] && i == edge) separate(axis, 3), text_ += "...";
      if (i > 0) separate(axis, width_);
      write(axis + 1);
    }
    text_ += ']';
  }

  void separate(size_t axis, size_t next_width) {
    const size_t inner_axes = shape_.size() - axis - 1, column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + 1 + next_width <= line_width - shape_.size()) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_ += std::string(std::max<size_t>(inner_axes, 1), '\n') + std::string(axis + 1, ' ');
  }

  Words words_;
  Shape shape_;
  std::vector<bool> elided_;
  size_t width_ = 0, next_ = 0;
  std::string text_;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.defined()) return stream << "undefined";
  if (tensor.numel() == 0) return stream << "[]";
  Tensor shown = tensor;
  std::vector<bool> elided;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const Dim length = tensor.size(axis);
    elided.push_back(tensor.numel() > elide_above && length.value() > 2 * edge);
    if (elided.back()) shown = concat({shown.slice(axis, 0, edge), shown.slice(axis, -edge, length)}, axis);
  }
  return stream << Printout(shown, elided).result();
}

}  // namespace mind

// Tensors as NumPy prints them.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>

#include "tensor/check.h"

namespace mind {
namespace {

using support::text;
using Words = std::vector<std::string>;

constexpr int64_t elide_above = 1000, edge = 3;
constexpr size_t line_width = 75, precision = 8;

/// The digits of a float: those that are needed to read it back, but no more than `precision` after the point.
struct Digits {
  std::string whole, fraction, exponent;
};

Digits digits_of(double value, DType dtype, bool scientific) {
  std::string written;
  const double tolerance = dtype == f16 ? 0x1p-12 : dtype == bf16 ? 0x1p-9 : uop::is_small_float(dtype) ? 0x1p-5 : 0;
  for (size_t places = 0; places <= precision; ++places) {
    written = scientific ? text("{:#.{}e}", value, places) : text("{:#.{}f}", value, places);
    double read = 0;
    std::from_chars(written.data(), written.data() + written.size(), read);
    if (std::abs((dtype == f32 ? static_cast<float>(read) : read) - value) <= tolerance * std::abs(value)) break;
  }
  const size_t point = written.find('.'), power = std::min(written.find('e'), written.size());
  Digits digits{written.substr(0, point), written.substr(point + 1, power - point - 1), written.substr(power)};
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

Words float_words(const std::vector<double>& values, DType dtype, bool scalar) {
  double least = INFINITY, greatest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value)), greatest = std::max(greatest, std::abs(value));
  }
  const bool scientific = greatest >= (scalar ? 1e16 : 1e8) || least < 1e-4 || greatest / least > 1e3;
  std::vector<Digits> all;
  size_t places = scalar && !scientific ? 1 : 0;
  for (const double value : values) {
    all.push_back(std::isfinite(value) ? digits_of(value, dtype, scientific) : Digits());
    places = std::max(places, all.back().fraction.size());
  }
  Words words;
  for (size_t i = 0; i < values.size(); ++i) {
    all[i].fraction.resize(places, scientific || scalar ? '0' : ' ');
    const char* point = scalar && places == 0 ? "" : ".";
    words.push_back(std::isfinite(values[i]) ? all[i].whole + point + all[i].fraction + all[i].exponent
                    : std::isnan(values[i])  ? "nan"
                                             : text("{}", values[i]));
  }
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

class Layout {
 public:
  Layout(const Tensor& shown, std::vector<bool> elided)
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
  return stream << Layout(shown, elided).result();
}

}  // namespace mind

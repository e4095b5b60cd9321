// Fourier transforms, and the windows and filters that go with them. All compute in the device's widest float.
#include <array>
#include <climits>
#include <functional>
#include <numbers>

#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/movement.h"
#include "mind/products.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

Tensor widest(const Tensor& x) { return x.cast(x.device().widest_float()); }

struct Complex {
  Tensor real, imaginary;

  /// Of a tensor whose last axis has the real part, and perhaps the imaginary one.
  static Complex of(const Tensor& parts) {
    if (parts.size(-1) != 1 && parts.size(-1) != 2) throw ShapeError("the last extent of its signal must be 1 or 2");
    const Tensor real = widest(parts.select(-1, 0));
    return {real, parts.size(-1) == 2 ? widest(parts.select(-1, 1)) : zeros_like(real)};
  }

  /// [rows, columns] of exp(-2 pi i row column / length).
  static Complex roots(int64_t rows, int64_t columns, int64_t length) {
    const Tensor angles = widest(arange(rows).unsqueeze(1) * arange(columns) % length) * (-full_turn / length);
    return {cos(angles), sin(angles)};
  }

  template <class Function>
  Complex map(Function function) const {
    return {function(real), function(imaginary)};
  }

  template <class Product>
  Complex times(const Complex& other, Product product) const {
    return {product(real, other.real) - product(imaginary, other.imaginary),
            product(real, other.imaginary) + product(imaginary, other.real)};
  }
};

/// Along the last axis. Cooley and Tukey's method splits it, down to lengths that are short or prime.
Complex fourier_transform(const Complex& x) {
  constexpr int64_t longest_product = 32;
  const int64_t length = x.real.size(-1).value();
  int64_t rows = 1;
  for (int64_t divisor = 2; divisor * divisor <= length; ++divisor) rows = length % divisor == 0 ? divisor : rows;
  if (length <= longest_product || rows == 1) return x.times(Complex::roots(length, length, length), matmul);
  const int64_t columns = length / rows;
  const Complex by_column =
      x.map([&](const Tensor& part) { return part.unflatten(-1, {rows, columns}).transpose(-1, -2); });
  const Complex turned = fourier_transform(by_column).times(Complex::roots(columns, rows, length), std::multiplies());
  const Complex by_row = fourier_transform(turned.map([](const Tensor& part) { return part.transpose(-1, -2); }));
  return by_row.map([](const Tensor& part) { return part.transpose(-1, -2).flatten(-2); });
}

/// With the last axis cut, or filled with zeros, to this length.
Complex fitted(const Complex& x, int64_t length) {
  return x.map([&](const Tensor& part) { return pad_axis(part, part.rank() - 1, 0, length - part.size(-1).value()); });
}

Tensor spectrum_of(const Complex& signal, int64_t length, bool is_one_sided) {
  const Complex spectrum = fourier_transform(fitted(signal, length));
  return stack({spectrum.real, spectrum.imaginary}, -1).narrow(-2, 0, is_one_sided ? length / 2 + 1 : length);
}

/// It is the transform with the two parts swapped. Of one side, each frequency stands for its mirror image too.
Tensor signal_of(const Complex& given, int64_t length, bool is_one_sided) {
  Complex spectrum = fitted(given, length);
  if (is_one_sided) {
    const Tensor doubled = arange(length) * 2;
    const Tensor counts = where((doubled == 0) | (doubled == length), 1, where(doubled < length, 2, 0));
    spectrum = spectrum.map([&](const Tensor& part) { return part * counts; });
  }
  const auto [imaginary, real] = fourier_transform({spectrum.imaginary, spectrum.real});
  return (is_one_sided ? real.unsqueeze(-1) : stack({real, imaginary}, -1)) / length;
}

Tensor fourier_node(const Call& call) {
  const Tensor x = input_of_rank(call, 0, 2, INT_MAX);
  const int64_t given = call.opset() < 20 ? call.integer("axis", 1) : call.has(2) ? call.read_integer(2) : -2;
  const int axis = call.checked_axis(given, x.rank());
  if (axis == x.rank() - 1) call.refuse("its axis cannot be the last, which holds the parts of complex numbers");
  const bool is_inverse = call.flag("inverse"), is_one_sided = call.flag("onesided");
  const Dim usual = is_inverse && is_one_sided ? 2 * (x.size(axis) - 1) : x.size(axis);
  const int64_t length = checked_size(call, "length", call.has(1) ? call.read_integer(1) : usual.value());
  const Tensor y = (is_inverse ? signal_of : spectrum_of)(Complex::of(x.movedim(axis, -2)), length, is_one_sided);
  return y.movedim(-2, axis).cast(x.dtype());
}

Tensor short_time_fourier_node(const Call& call) {
  const Tensor x = call[0].rank() == 2 ? call[0].unsqueeze(2) : input_of_rank(call, 0, 3);
  const Dim given = call.has(3) ? call.read_integer(3) : call.has(2) ? call[2].size(0) : x.size(1);
  const int64_t length = checked_size(call, "frame_length", given.value());
  Tensor frames = widest(x).unfold(1, length, call.read_integer(1));
  if (call.has(2)) frames *= call[2].reshape({length});
  return spectrum_of(Complex::of(frames.transpose(2, 3)), length, call.flag("onesided", true)).cast(x.dtype());
}

/// first - second * cos(angle) + third * cos(2 * angle)
Tensor cosine_window(const Call& call, double first, double second, double third = 0) {
  const Dim size = call.read_dims(0).at(0);
  const Tensor angles = widest(arange(size)) * full_turn / (call.flag("periodic", true) ? size : size - 1);
  return (first - second * cos(angles) + third * cos(2 * angles)).cast(call.dtype("output_datatype", f32));
}

/// Triangles whose corners are evenly spaced in mels.
Tensor mel_node(const Call& call) {
  const int64_t bands = checked_size(call, "num_mel_bins", call.read_integer(0), 0);
  const int64_t length = checked_size(call, "dft_length", call.read_integer(1));
  const auto mels_of = [&](int input) { return log1p(widest(call[input].reshape({})) / 700); };
  const Tensor mels = mels_of(3) + arange(bands + 2) * (mels_of(4) - mels_of(3)) / (bands + 2);
  const Tensor corners = floor(700 * expm1(mels) * (length + 1) / call[2].reshape({}));
  const Tensor left = corners.narrow(0, 0, bands), top = corners.narrow(0, 1, bands),
               right = corners.narrow(0, 2, bands);
  const Tensor bins = arange(length / 2 + 1).unsqueeze(1);
  const Tensor slopes = where(bins < top, (bins - left) / (top - left), (right - bins) / (right - top));
  return where(bins == top, 1, clamp_min(slopes, 0)).cast(call.dtype("output_datatype", f32));
}

constexpr auto signal_table = std::to_array<Operator>({
    {"BlackmanWindow", [](const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }},
    {"DFT", fourier_node},
    {"HammingWindow", [](const Call& call) { return cosine_window(call, 25.0 / 46, 21.0 / 46); }},
    {"HannWindow", [](const Call& call) { return cosine_window(call, 0.5, 0.5); }},
    {"MelWeightMatrix", mel_node},
    {"STFT", short_time_fourier_node},
});

}  // namespace

Operators signal_operators() { return signal_table; }

}  // namespace mind::onnx

#include "jit/watch/comparison.h"

#include <algorithm>
#include <cmath>

#include "support/format.h"
#include "support/hash.h"

namespace mind::exec {
namespace {

using namespace uop;

/// Where rounding is free, a comparison that follows it may flip one element in so many.
constexpr int64_t elements_for_an_outlier = 10000;

bool is_nan_bits(Bits bits, DType dtype) {
  switch (dtype) {
    case f8e4m3: return (bits & 0x7f) == 0x7f;
    case f8e5m2: return (bits & 0x7f) > 0x7c;
    case f16: return (bits & 0x7fff) > 0x7c00;
    case bf16: return (bits & 0x7fff) > 0x7f80;
    case f32: return (bits & 0x7fff'ffff) > 0x7f80'0000;
    case f64: return bits << 1 > Bits{0x7ff} << 53;
    default: return false;
  }
}

double real_at(const HostArray& array, int64_t position) {
  return to_scalar(array.at(position), array.dtype).as<double>();
}

/// A share of the greatest finite element, as the error of a sum goes by its terms.
double tolerance_for(const HostArray& expected, Leeway leeway) {
  if (leeway == Leeway::none || !is_float(expected.dtype)) return 0;
  double greatest = 0;
  for (int64_t i = 0, size = expected.size(); i < size; ++i) {
    const double magnitude = std::abs(real_at(expected, i));
    // Masks leave huge stand-ins for minus infinity, beside which no error would show.
    if (magnitude < 1e29) greatest = std::max(greatest, magnitude);
  }
  const int bytes = size_of(expected.dtype);
  return greatest * (bytes == 1 ? 0.15 : bytes == 2 || leeway == Leeway::matrix_unit ? 0.02 : 1e-3);
}

std::string element_text(const HostArray& array, int64_t position) {
  const Scalar value = to_scalar(array.at(position), array.dtype);
  if (!is_float(array.dtype))
    return array.dtype == u64 ? std::to_string(value.as<uint64_t>()) : std::to_string(value.as<int64_t>());
  return support::text("{:.{}g}", value.as<double>(), array.dtype == f64 ? 17 : 9);
}

}  // namespace

std::optional<int64_t> find_nan(const HostArray& array) {
  for (int64_t i = 0, size = is_float(array.dtype) ? array.size() : 0; i < size; ++i) {
    if (is_nan_bits(array.at(i), array.dtype)) return i;
  }
  return {};
}

std::string hash_elements(const HostArray& array) {
  std::string_view bytes(static_cast<const char*>(array.data()), array.size() * size_of(array.dtype));
  std::string canonical;
  if (find_nan(array)) {
    bytes = canonical = bytes;
    for (int64_t i = 0, size = array.size(); i < size; ++i) {
      if (is_nan_bits(array.at(i), array.dtype)) write_element(canonical.data(), array.dtype, i, ~Bits{0});
    }
  }
  return support::text("{:016x}", support::digest(bytes).low);
}

std::optional<std::string> describe_mismatch(const HostArray& given, const HostArray& expected, Leeway leeway) {
  const double tolerance = tolerance_for(expected, leeway);
  const auto agree = [&](int64_t i) {
    const Bits a = given.at(i), b = expected.at(i);
    if (a == b || (is_nan_bits(a, given.dtype) && is_nan_bits(b, given.dtype))) return true;
    if (leeway == Leeway::none || !is_float(given.dtype)) return false;
    return std::abs(real_at(given, i) - real_at(expected, i)) <=
           std::max(tolerance, 1e-5 * std::min(std::abs(real_at(given, i)), std::abs(real_at(expected, i))));
  };
  const int64_t size = given.size();
  int64_t count = 0, first = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (!agree(i) && count++ == 0) first = i;
  }
  if (count <= (leeway == Leeway::none ? 0 : size / elements_for_an_outlier)) return {};
  return support::text("{} of {} elements differ; the first, at {}, is {} and should be {}", count, size,
                       indices_text(given, first), element_text(given, first), element_text(expected, first));
}

std::string indices_text(const HostArray& array, int64_t position) {
  Extents indices = array.strides();
  for (int64_t& entry : indices) {
    const int64_t stride = std::exchange(entry, position / entry);
    position %= stride;
  }
  return support::text("[{}]", support::join(indices));
}

}  // namespace mind::exec

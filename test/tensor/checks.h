// What the tests of the public interface share.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <iomanip>
#include <limits>
#include <ostream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "mind/mind.h"

namespace checks {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A tensor's elements. Unless there is a tolerance they compare exactly, the sign of zero included; NaN equals NaN.
struct Values {
  std::vector<double> all;
  double tolerance = 0;

  friend bool operator==(const Values& a, const Values& b) {
    return std::ranges::equal(a.all, b.all, [tolerance = std::max(a.tolerance, b.tolerance)](double x, double y) {
      if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y);
      if (tolerance == 0 || std::isinf(x) || std::isinf(y)) return x == y && std::signbit(x) == std::signbit(y);
      return std::abs(x - y) <= tolerance * std::max(1.0, std::abs(y));
    });
  }

  friend std::ostream& operator<<(std::ostream& stream, const Values& values) {
    for (size_t i = 0; i < std::min<size_t>(values.all.size(), 40); ++i) {
      stream << std::setprecision(12) << values.all[i] << ' ';
    }
    return stream << '(' << values.all.size() << " in all)";
  }
};

inline Values values(const mind::Tensor& tensor) { return {tensor.to_vector<double>()}; }
inline Values exactly(std::vector<double> expected) { return {std::move(expected)}; }
inline Values near(std::vector<double> expected, double tolerance = 1e-5) { return {std::move(expected), tolerance}; }

template <class T>
std::string printed(const T& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

inline mind::DType widest_float() { return mind::zeros({}).device().widest_float(); }
/// Whether the default device is WebGPU, which has no f64, and whose floats are held to a tolerance.
inline bool is_approximate() { return widest_float() != mind::f64; }

inline bool has_tensor_cores() { return mind::zeros({}).device().name().starts_with("cuda"); }

/// For skipping a test case, which is decided before any device may be opened.
inline bool is_chosen(const char* device) {
  const char* name = std::getenv("MIND_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  return name != nullptr && std::string(name).starts_with(device);
}
inline bool webgpu_is_chosen() { return is_chosen("webgpu"); }

/// In the widest float.
inline mind::Tensor precise(const std::vector<double>& data, const mind::Shape& shape = {-1}) {
  return is_approximate() ? mind::tensor(std::vector<float>(data.begin(), data.end()), shape)
                          : mind::tensor(data, shape);
}

/// Host data in the widest float, uniform in [low, high), which the compiler can know nothing about.
inline mind::Tensor sample(const mind::Shape& shape, unsigned seed, double low = -1, double high = 1) {
  std::mt19937 generator(seed);
  std::vector<double> data(mind::zeros(shape).numel());
  for (double& value : data) value = low + (high - low) * 0x1p-32 * static_cast<double>(generator());
  return precise(data, shape);
}

inline mind::Tensor sample_f32(const mind::Shape& shape, unsigned seed) {
  return mind::tensor(sample(shape, seed).to_vector<float>(), shape);
}

inline mind::Stats stats() { return mind::Runtime::current().stats(); }

inline uint64_t launches_of(const std::function<void()>& work) {
  const uint64_t before = mind::Runtime::current().stats().kernels_launched;
  work();
  return mind::Runtime::current().stats().kernels_launched - before;
}

inline uint64_t kernels_for(const mind::Tensor& result) {
  return launches_of([&] { result.realize(); });
}

/// What the default device computed. It must be the interpreter's bits, but on WebGPU only as near as numerics.md says.
inline Values within_contract(const mind::Tensor& result) {
  using namespace mind;
  const DType dtype = result.dtype();
  const double rounding = dtype >= f32 ? 1e-5 : dtype == f16 ? 0x1p-10 : dtype == bf16 ? 0x1p-7 : 0;
  return {result.to_vector<double>(), result.device().widest_float() == f64 ? 0 : rounding};
}

inline mind::RuntimeConfig interpreter() { return {.device = "cpu", .cpu_backend = "interp"}; }

/// A run for a further backend leaves out what the main run has checked on the interpreter.
inline bool repeats_on_the_interpreter = true;

inline void on_each_backend(void (*test)()) {
  for (const bool interpreted : {false, true}) {
    if (interpreted && !repeats_on_the_interpreter) return;
    CAPTURE(interpreted);
    const mind::Runtime runtime(interpreted ? interpreter() : mind::RuntimeConfig());
    test();
    mind::synchronize();
  }
}

}  // namespace checks

#define MIND_BACKEND_TEST_AS(function, name)             \
  static void function();                                \
  TEST_CASE(name) { checks::on_each_backend(function); } \
  static void function()

/// A test case that runs on the default device, and again on the interpreter.
#define BACKEND_TEST(name) MIND_BACKEND_TEST_AS(DOCTEST_ANONYMOUS(backend_test_), name)

/// After a test case's name and a `*`.
#define NEEDS_F64 doctest::skip(checks::webgpu_is_chosen())

#define CHECK_FAILS(expression, type, part) CHECK_THROWS_WITH_AS((void)(expression), doctest::Contains(part), type)

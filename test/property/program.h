// Random programs, written against the public API.
#pragma once

#include <string>
#include <vector>

#include "mind/mind.h"
#include "property/random.h"

namespace mind::property {

using Tensors = std::vector<Tensor>;
using Elements = std::vector<uop::Bits>;

struct Program {
  Tensors outputs;
  /// A line for each operation.
  std::string listing;
  /// So many of the outputs, at their end, are gradients.
  size_t gradient_count = 0;
};

/// `portable` ones give the same bits without f64, a fused multiply-add, exact division, or floats that are not normal.
/// Any other could turn an error in the last place into a large one, by a comparison or a cancellation.
enum class Steps : uint8_t { any, portable };

/// The same for the same seed, in any runtime. It starts from `arguments`, if there are any, and reuses their symbolic
/// extents. No value has more than `most_elements`.
Program random_program(uint64_t seed, const Tensors& arguments = {}, int64_t most_elements = 150'000,
                       Steps steps = Steps::any);

/// One that has at least one gradient.
Program random_program_with_gradients(uint64_t seed, int64_t most_elements, Steps steps);

/// Has so few bits that its product with another is exact.
Tensor coarse(const Tensor& x);

/// Mostly small; otherwise beside one of the seams at which kernels change their form.
int64_t random_extent(Random& random, int64_t most);
/// An axis with a symbolic extent is a slice of one that is long enough.
Tensor random_tensor(Random& random, const Shape& shape, DType dtype, int edge_odds = 0);

Elements elements_of(const Tensor& tensor);
/// Says where they first differ; empty if they don't, NaN payloads aside.
std::string difference(const Elements& actual, const Elements& expected, DType dtype);

inline RuntimeConfig interpreted() { return {.device = "cpu", .cpu_backend = "interp"}; }

}  // namespace mind::property

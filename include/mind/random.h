// Random numbers.
#pragma once

#include <cstdint>

#include "mind/tensor.h"

namespace mind {

// Each call takes the next draw of the runtime's stream, and gives the same bits on every device.
/// Uniform in [0, 1).
Tensor rand(const Shape& shape, DType dtype = f32);
Tensor randn(const Shape& shape, DType dtype = f32);
/// Restarts the current runtime's stream.
void manual_seed(uint64_t seed);

/// A place in a runtime's stream. It is the same on every device, and in every release.
struct RandomState {
  uint64_t seed = 0, draws = 0;
  bool operator==(const RandomState&) const = default;
};

RandomState get_rng_state();
void set_rng_state(RandomState state);

}  // namespace mind

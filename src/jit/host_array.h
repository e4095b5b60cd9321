// The interpreter's values.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "jit/context.h"
#include "uop/evaluate.h"

namespace mind::exec {

using Extents = std::vector<int64_t>;

/// Dense and row-major, or else a view that is worked out for each element that is read.
struct HostArray {
  struct View {
    std::shared_ptr<const HostArray> source;
    /// Into the source's row-major order.
    int64_t offset = 0;
    Extents strides = {};
    /// Positions along `padded_axis` outside [begin, end) hold `fill`.
    int padded_axis = -1;
    int64_t begin = 0, end = 0;
    uop::Bits fill = 0;
  };

  DType dtype;
  Extents shape;
  StoragePtr storage = {};
  std::optional<View> view = {};
  int view_depth = 0;

  int64_t size() const { return product(0, shape.size()); }
  int64_t product(size_t first_axis, size_t last_axis) const;
  Extents strides() const;

  uop::Bits at(int64_t position) const;
  void set(int64_t position, uop::Bits bits) const { uop::write_element(data(), dtype, position, bits); }
  void* data() const { return reinterpret_cast<void*>(storage->address()); }
};

}  // namespace mind::exec

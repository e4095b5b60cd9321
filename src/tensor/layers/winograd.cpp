#include "tensor/layers/winograd.h"

#include "uop/build.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::detail {
namespace {

using namespace uop;

/// Where a neighbour has its channels outermost, a copy transposes much faster than a transform gathers.
UOp in_memory(const UOp& x) { return make(Op::Await, {x, x}); }

UOp stacked_at(int axis, UOps parts) {
  for (UOp& part : parts) {
    UOps shape = part.shape();
    shape.insert(shape.begin() + axis, index(1));
    part = reshape(part, shape);
  }
  return make(Op::Concat, std::move(parts), Along{axis});
}

UOp part_at(const UOp& x, int axis, int64_t position) {
  return reshape_axis(slice(x, axis, index(position), index(1)), axis, {});
}

// Each transforms one axis. The four values that it makes or takes are along `points`.

UOp transformed_tiles(const UOp& x, int axis, const UOp& tiles, int points) {
  const auto d = [&](int64_t offset) { return slice(x, axis, index(offset), tiles, 2); };
  return stacked_at(points, {d(0) - d(2), d(1) + d(2), d(2) - d(1), d(1) - d(3)});
}

UOp transformed_back(const UOp& products, int points, int axis) {
  const auto m = [&](int64_t point) { return part_at(products, points, point); };
  return stacked_at(axis, {m(0) + m(1) + m(2), m(1) - m(2) - m(3)});
}

/// How much of a tap goes into a point: the rows are [1, 0, 0], [1, 1, 1] / 2, [1, -1, 1] / 2 and [0, 0, 1].
UOp share_of_tap(const UOp& point, const UOp& tap) {
  const UOp half = constant(f32, 0.5), inner = where(equal(point, 2) & equal(tap, 1), -half, half);
  return where(equal(point, 0) | equal(point, 3), cast(equal(point * 2, tap * 3), f32), inner);
}

/// [16, channels, filters]. As one product it needs no intermediate, so a traced function can keep it.
UOp transformed_taps(const UOp& weight) {
  const UOps square{index(4), index(4), index(3), index(3)};
  const auto along = [&](int axis) {
    return share_of_tap(positions(square, axis, i32), positions(square, axis + 2, i32));
  };
  const UOp &filters = weight.shape()[0], &channels = weight.shape()[1];
  const UOp taps = transpose(reshape(weight, {simplify(filters * channels), index(9)}));
  const UOp points = contract(reshape(along(0) * along(1), {index(16), index(9)}), taps);
  return transpose(reshape(points, {index(16), filters, channels}));
}

UOp results_along(const UOp& x, int axis, const Slide& slide) {
  return simplify(x.shape()[axis] + (2 * slide.padding - 2));
}

}  // namespace

UOp winograd_convolution(const UOp& x, const UOp& weight, const std::vector<Slide>& slides) {
  const UOp &batch = x.shape()[0], &channels = x.shape()[1], &filters = weight.shape()[0];
  const UOp height = results_along(x, 2, slides[0]), width = results_along(x, 3, slides[1]);
  const UOp rows = simplify(ceil_div(height, 2)), columns = simplify(ceil_div(width, 2));
  UOp image = permute(x, {0, 2, 3, 1});
  for (const int axis : {1, 2}) {
    const UOp before = index(slides[axis - 1].padding), padded = (axis == 1 ? rows : columns) * 2 + 2;
    image = pad(image, axis, before, simplify(padded - before - image.shape()[axis]), constant(x.dtype(), 0));
  }
  // [batch, 4, 4, rows, columns, channels]
  const UOp tiles = transformed_tiles(transformed_tiles(in_memory(image), 2, columns, 1), 2, rows, 1);
  const UOp points = index(16);
  const UOp products = contract(reshape(tiles, {batch, points, simplify(rows * columns), channels}),
                                broadcast(transformed_taps(weight), {batch, points, channels, filters}));
  const UOp apart = reshape(products, {batch, index(4), index(4), rows, columns, filters});
  const UOp whole = reshape(transformed_back(transformed_back(apart, 1, 3), 1, 4),
                            {batch, simplify(rows * 2), simplify(columns * 2), filters});
  return permute(slice(slice(in_memory(whole), 1, index(0), height), 2, index(0), width), {0, 3, 1, 2});
}

}  // namespace mind::detail

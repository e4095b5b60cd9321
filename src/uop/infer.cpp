#include "uop/infer.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "uop/attend.h"
#include "uop/build.h"
#include "uop/simplify.h"

namespace mind::uop {
namespace {

int widest(const UOps& sources) {
  int lanes = 1;
  for (const UOp& source : sources) lanes = std::max(lanes, source.lanes());
  return lanes;
}

Type slot_type(const UOp& tuple, size_t slot) {
  switch (tuple.op()) {
    case Op::Loop: return tuple[1][slot].type();
    case Op::Tree: return tuple[2][slot].type();
    case Op::Tuple: return tuple[slot].type();
    case Op::Attend: return attend::result_type(tuple, slot);
    default: return tuple[slot + 1].type();
  }
}

/// The first source's extents, with the one along `axis` replaced.
UOps resized(const Node& node, int axis, const UOp& extent) {
  UOps shape = node.sources[0].shape();
  shape[axis] = simplify(extent);
  return shape;
}

UOps derived_shape(const Node& node) {
  const UOps& sources = node.sources;
  UOps shape;
  switch (node.op) {
    case Op::Iota: return {sources[0]};
    case Op::Attend: return sources[0].shape();
    case Op::Permute:
      for (const int axis : std::get<Permutation>(node.payload).axes) shape.push_back(sources[0].shape()[axis]);
      return shape;
    case Op::Slice: return resized(node, std::get<Stride>(node.payload).axis, sources[2]);
    case Op::Window: {
      const auto [axis, size, stride, dilation] = std::get<Sliding>(node.payload);
      shape = resized(node, axis, floor_div(sources[0].shape()[axis] - ((size - 1) * dilation + 1), stride) + 1);
      shape.push_back(index(size));
      return shape;
    }
    case Op::Pad: {
      const int axis = std::get<Along>(node.payload).axis;
      return resized(node, axis, sources[2] + sources[0].shape()[axis] + sources[3]);
    }
    case Op::Concat: {
      const int axis = std::get<Along>(node.payload).axis;
      UOp total = index(0);
      for (const UOp& part : sources) total = total + part.shape()[axis];
      return resized(node, axis, total);
    }
    case Op::Reduce: return {sources[1].shape().begin(), sources[1].shape().end() - 1};
    default: return resized(node, sources[0].rank() - 1, sources[1].shape().back());  // Contract
  }
}

using Wide = __int128;

Wide wide_floor_quotient(Wide dividend, Wide divisor) { return dividend / divisor - (dividend % divisor < 0 ? 1 : 0); }

struct WideInterval {
  Wide min, max;
};

template <class F>
WideInterval over_corners(Interval a, Interval b, F apply) {
  const auto [min, max] =
      std::minmax({apply(a.min, b.min), apply(a.min, b.max), apply(a.max, b.min), apply(a.max, b.max)});
  return {min, max};
}

/// Exact in 128 bits, so that the caller sees an overflow.
std::optional<WideInterval> binary_bounds(Op op, bool boolean, Interval a, Interval b) {
  const bool natural = a.min >= 0 && b.min >= 0;
  switch (op) {
    case Op::Add: return {{Wide(a.min) + b.min, Wide(a.max) + b.max}};
    case Op::Sub: return {{Wide(a.min) - b.max, Wide(a.max) - b.min}};
    case Op::Mul: return over_corners(a, b, [](Wide x, Wide y) { return x * y; });
    case Op::Max: return {{std::max(a.min, b.min), std::max(a.max, b.max)}};
    case Op::Min: return {{std::min(a.min, b.min), std::min(a.max, b.max)}};
    case Op::Less: return {{a.max < b.min, a.min < b.max}};
    case Op::LessEqual: return {{a.max <= b.min, a.min <= b.max}};
    case Op::Equal: return {{a.min == b.max && a.max == b.min, a.min <= b.max && b.min <= a.max}};
    case Op::And:
      if (natural) return {{boolean ? a.min & b.min : 0, std::min(a.max, b.max)}};
      return {};
    case Op::Or:
      if (boolean) return {{a.min | b.min, a.max | b.max}};
      return {};
    case Op::Xor:
      if (natural) return {{0, (Wide(1) << std::bit_width<uint64_t>(a.max | b.max)) - 1}};
      return {};
    case Op::ShiftRight:
      if (natural && b.max < 64) return {{a.min >> b.max, a.max >> b.min}};
      return {};
    case Op::Div:
      if (b.min > 0) return over_corners(a, b, [](Wide x, Wide y) { return x / y; });
      return {};
    case Op::FloorDiv:
      if (b.min > 0) return over_corners(a, b, wide_floor_quotient);
      if (b.min == 0) return {{std::min<int64_t>(a.min, 0), std::max<int64_t>(a.max, 0)}};
      return {};
    case Op::Rem:
    case Op::Mod: {
      if (b.min < 0) return {};
      const int64_t top = std::max<int64_t>(b.max - 1, 0);
      return {{op == Op::Rem && a.min < 0 ? -top : 0, natural ? std::min(a.max, top) : top}};
    }
    default: return {};
  }
}

bool has_bounds(DType dtype) { return dtype == bool_ || (is_integer(dtype) && dtype != u64); }

std::optional<WideInterval> derived_bounds(const Node& node) {
  const UOps& sources = node.sources;
  const auto of = [&](int source) { return WideInterval{sources[source].bounds().min, sources[source].bounds().max}; };
  switch (node.op) {
    case Op::Const: {
      const auto value = static_cast<int64_t>(std::get<Literal>(node.payload).bits);
      return {{value, value}};
    }
    case Op::Symbol: return {{std::get<Variable>(node.payload).min, std::get<Variable>(node.payload).max}};
    case Op::Place: {
      const auto [kind, max] = std::get<Position>(node.payload);
      return {{kind == Position::core_count ? 1 : 0, max}};
    }
    case Op::Lanes: return {{0, node.type.lanes - 1}};
    case Op::Iota:
    case Op::Range: return {{0, std::max<Wide>(of(0).max - 1, 0)}};
    case Op::Neg: return {{-of(0).max, -of(0).min}};
    case Op::Not:
      if (node.type.dtype == bool_) return {{1 - of(0).max, 1 - of(0).min}};
      return {};
    case Op::If:
    case Op::Where: return {{std::min(of(1).min, of(2).min), std::max(of(1).max, of(2).max)}};
    case Op::Cast:
    case Op::Splat:
    case Op::Extract:
    case Op::Shuffle:
      if (has_bounds(sources[0].dtype())) return of(0);
      return {};
    default:
      if (!is_elementwise(node.op) || sources.size() != 2 || !has_bounds(sources[0].dtype())) return {};
      return binary_bounds(node.op, node.type.dtype == bool_, sources[0].bounds(), sources[1].bounds());
  }
}

}  // namespace

Type infer_type(Op op, Type given, const UOps& sources, const Payload& payload) {
  if (is_conversion(op)) return {given.dtype, sources[0].lanes()};
  if (is_comparison(op)) return {bool_, widest(sources)};
  if (is_elementwise(op)) return {sources.back().dtype(), widest(sources)};
  if (is_view(op)) return sources[0].type();
  switch (op) {
    case Op::Symbol: return given.dtype == u32 ? given : index_type;  // lowering may give one as words
    case Op::Iota:
    case Op::Range:
    case Op::Place: return index_type;
    case Op::Get: return slot_type(sources[0], std::get<Slot>(payload).index);
    case Op::Cond:
    case Op::If: return sources[1].type();
    case Op::Load:
    case Op::Splat: return {sources[0].dtype(), given.lanes};
    case Op::Stack: return {sources[0].dtype(), static_cast<int>(sources.size())};
    case Op::Swap: return {sources[0].dtype(), static_cast<int>(std::get<Permutation>(payload).axes.size())};
    case Op::Extract: return sources[0].dtype();
    case Op::Contract: return is_small_float(sources[0].dtype()) ? f32 : sources[0].type();
    case Op::Accumulate: return f32;
    case Op::Words: return u32;
    case Op::Concat:
    case Op::Gather:
    case Op::Scatter:
    case Op::Either:
    case Op::Registers:
    case Op::TileMap:
    case Op::Await:
    case Op::Derivative:
    case Op::Composite:
    case Op::Mark:
    case Op::Detach:
    case Op::After:
    case Op::Stage:
    case Op::Offset:
    case Op::Shuffle:
    case Op::Function:
    case Op::Call: return sources[0].type();
    default: return given;
  }
}

UOp infer_shape(const Node& node) {
  const UOps& sources = node.sources;
  const auto unless_scalar = [](const UOp& shape) { return shape.sources().empty() ? UOp() : shape; };
  if (is_elementwise(node.op)) {
    const auto shaped = std::ranges::find_if(sources, [](const UOp& source) { return bool(source->shape); });
    return shaped == sources.end() ? UOp() : (*shaped)->shape;
  }
  switch (node.op) {
    case Op::Value:
    case Op::Input:
    case Op::Reshape:
    case Op::Expand: return unless_scalar(sources.back());
    case Op::Gather:
    case Op::Cond:
    case Op::Scan: return sources[1]->shape;
    case Op::Foreign: return {};
    case Op::Get:
      if (sources[0].is(Op::Attend)) return tuple(attend::result_shape(sources[0], std::get<Slot>(node.payload).index));
      return (sources[0].is(Op::Foreign) ? sources[0][std::get<Slot>(node.payload).index + 1] : sources[0])->shape;
    case Op::Await:
    case Op::Either:
    case Op::Derivative:
    case Op::Scatter:
    case Op::Composite:
    case Op::Mark:
    case Op::Detach: return sources[0]->shape;
    default: return is_tensor_op(node.op) ? unless_scalar(tuple(derived_shape(node))) : UOp();
  }
}

Interval bounds_of(DType dtype) {
  if (dtype == bool_) return {0, 1};
  const int bits = size_of(dtype) * 8;
  if (!is_integer(dtype) || bits == 64) {
    return {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
  }
  const int64_t values = int64_t{1} << bits;
  return is_signed(dtype) ? Interval{-values / 2, values / 2 - 1} : Interval{0, values - 1};
}

Interval infer_bounds(const Node& node) {
  const Interval all = bounds_of(node.type.dtype);
  if (!has_bounds(node.type.dtype)) return all;
  const std::optional<WideInterval> bounds = derived_bounds(node);
  if (!bounds || bounds->min < all.min || bounds->max > all.max) return all;
  return {static_cast<int64_t>(bounds->min), static_cast<int64_t>(bounds->max)};
}

AxisSet infer_axes(const Node& node) {
  AxisSet axes;
  for (const UOp& source : node.sources) axes |= source.axes();
  if (node.op == Op::Range) axes.set(std::get<Axis>(node.payload).id);
  if (node.op == Op::Loop || node.op == Op::Tree) axes.reset(node.sources[0].as<Axis>().id);
  if (node.op == Op::Each) axes &= ~node.sources[0].axes();
  return axes;
}

}  // namespace mind::uop

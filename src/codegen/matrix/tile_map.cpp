#include "codegen/matrix/tile_map.h"

#include <algorithm>

#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr size_t most_dimensions = 5;

struct Dimension {
  UOp coordinate, extent, stride;
};
using Dimensions = std::vector<Dimension>;

bool is_known_at_launch(const UOp& node) {
  return node.axes().none() && !node.contains(Op::Load) && !node.contains(Op::Number);
}

/// What the address has for each unit of `atom`.
Polynomial stride_along(const Polynomial& address, const UOp& atom) {
  Polynomial stride;
  for (Monomial term : address.terms()) {
    if (std::erase(term.atoms, atom) != 1) continue;
    stride = stride + (term.atoms.empty() ? Polynomial(term.coefficient) : term);
  }
  return stride;
}

/// Takes its share out of the address.
bool add_dimension(Dimensions& dimensions, Polynomial& address, const UOp& coordinate, const UOp& extent) {
  const Polynomial position(coordinate);
  if (!extent || !is_known_at_launch(extent) || position.terms().empty()) return false;
  if (!coordinate.bounds().within(0, bounds_of(i32).max / 2) || coordinate.contains(Op::Load)) return false;
  const UOp stride = stride_along(address, position.terms().back().atoms[0]).node();
  if (!is_known_at_launch(stride) || stride.bounds().min < 0 || equals(stride, 0)) return false;
  address = address - position * Polynomial(stride);
  dimensions.push_back({coordinate, extent, stride});
  return true;
}

/// Of a Range or of one of its digits; else null.
UOp extent_of_digit(const UOp& atom) {
  if (atom.is(Op::Range)) return extent_of(atom);
  if (atom.is(Op::Mod)) return atom[1];
  const bool leads = atom.is(Op::FloorDiv) && atom[0].is(Op::Range);
  return leads ? simplify(floor_div(extent_of(atom[0]) + atom[1] - 1, atom[1])) : UOp();
}

/// Each condition of the mask must be the end of a dimension, and each other part of the address that moves is one.
std::optional<Dimensions> dimensions_of(const UOp& mask, Polynomial& address) {
  Dimensions dimensions;
  for (const UOp& test : conjuncts(mask)) {
    const bool ends = test.is(Op::Less) && test[0].dtype() == index_type;
    if (!ends || !add_dimension(dimensions, address, test[0], test[1])) return std::nullopt;
  }
  const auto moves = [](const UOp& atom) { return !is_known_at_launch(atom); };
  while (moves(address.node())) {
    const auto term = std::ranges::find_if(address.terms(), moves, &Monomial::node);
    const UOp atom = *std::ranges::find_if(term->atoms, moves);
    if (dimensions.size() == most_dimensions) return std::nullopt;
    if (!add_dimension(dimensions, address, atom, extent_of_digit(atom))) return std::nullopt;
  }
  return dimensions;
}

/// Brings to the front the one dimension that follows the Range within a tile. The others must stand still there.
bool lead_with(Dimensions& dimensions, const UOp& range, int64_t side, bool exactly, const UOp& unused_stride) {
  if (equals(extent_of(range), 1)) {
    dimensions.insert(dimensions.begin(), {range, index(1), unused_stride});
    return true;
  }
  const UOp within = uop::range({AxisSet().size() - 1}, index(side));
  const UOp start = uop::range({AxisSet().size() - 2}, simplify(ceil_div(extent_of(range), side))) * side;
  const auto moved = [&](const Dimension& each) { return placed(each.coordinate, {{range, start + within}}); };
  const auto follows = [&](const Dimension& each) { return depends_on(moved(each), within); };
  if (std::ranges::count_if(dimensions, follows) != 1) return false;
  const auto found = std::ranges::find_if(dimensions, follows);
  std::rotate(dimensions.begin(), found, found + 1);
  const Dimension& first = dimensions[0];
  if (exactly) return first.coordinate == range && is_negative(Polynomial(first.extent) - Polynomial(range[0]) - 1);
  return !depends_on(simplify(moved(first) - within), within);
}

}  // namespace

std::optional<MappedArray> map_tiles(const UOp& load, const UOp& outer, const UOp& inner, const Tile& tile) {
  Polynomial start(load[1]);
  std::optional<Dimensions> dimensions = dimensions_of(load[2], start);
  if (!dimensions) return std::nullopt;
  // The engine rounds to TF32 in a way of its own, so for f32 its use must not depend on the tile.
  const bool outer_exactly = !is_multiple(extent_of(outer), tile.outer) || tile.dtype == f32;
  if (!lead_with(*dimensions, outer, tile.outer, outer_exactly, index(tile.run()))) return std::nullopt;
  if (!lead_with(*dimensions, inner, tile.line(), !is_multiple(extent_of(inner), tile.inner), index(1)))
    return std::nullopt;
  if (dimensions->size() > most_dimensions || !equals(dimensions->front().stride, 1)) return std::nullopt;
  if (!depends_on(dimensions->at(1).coordinate, outer) || dimensions->front().coordinate.axes()[id_of(outer)])
    return std::nullopt;

  UOps coordinates, extents, strides;
  for (const auto& [coordinate, extent, stride] : *dimensions) {
    if (!coordinates.empty()) strides.push_back(stride);
    coordinates.push_back(coordinate), extents.push_back(extent);
  }
  const auto is_aligned = [&](const UOp& offset) { return is_multiple(offset, tile.run()); };
  if (!std::ranges::all_of(strides, is_aligned) || !is_aligned(start.node()) || start.bounds().min < 0)
    return std::nullopt;
  TileBox box{size_of(tile.dtype), {static_cast<int>(tile.line()), static_cast<int>(tile.outer)}};
  box.extents.resize(extents.size(), 1);
  return MappedArray{make(Op::TileMap, {load[0], start.node(), tuple(extents), tuple(strides)}, box),
                     tuple(coordinates)};
}

}  // namespace mind::codegen

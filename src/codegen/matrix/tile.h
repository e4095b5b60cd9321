// Matrices as a scheduled kernel describes them, and tiles of them in workgroup memory.
#pragma once

#include <optional>

#include "uop/build.h"
#include "uop/matrix.h"

namespace mind::codegen {

/// A Range, and the position that stands for it.
struct Place {
  uop::UOp range, position;
  /// Where the elements end, if that is not the Range's extent.
  uop::UOp limit = {};

  uop::UOp end() const { return limit ? limit : range[0]; }
  Place operator+(const uop::Term& offset) const { return {range, position + offset, limit}; }
};
using Places = std::vector<Place>;

/// `body` at these places. Its accesses are masked where one of the `checked` lies past its end.
uop::UOp placed(const uop::UOp& body, const Places& within, const Places& checked = {});
/// The same for a value, which is zero there.
uop::UOp placed_or_zero(const uop::UOp& value, const Places& within, const Places& checked);

/// The value as one masked Load of a Buffer, if it is one.
uop::UOp as_load(const uop::UOp& value);
/// Whether an access moves aligned runs of this many elements along the Range, each under one mask.
bool moves_runs(const uop::UOp& access, const uop::UOp& range, int64_t run);

/// `outer` rows of `inner` elements, cut into panels that are one swizzled line wide. A line's runs of 16 bytes trade
/// places by the row's number, so that a column of runs falls into different banks.
struct Tile {
  DType dtype;
  int64_t outer, inner;
  uop::UOp memory = {}, start = {};

  int64_t run() const { return uop::run_bytes / uop::size_of(dtype); }
  int64_t line() const { return uop::line_bytes / uop::size_of(dtype); }
  int64_t elements() const { return outer * inner; }
  int64_t bytes() const { return elements() * uop::size_of(dtype); }

  /// As a matrix unit and a copy engine take it, since they swizzle by themselves.
  uop::UOp plain_address(const uop::UOp& row, const uop::UOp& column) const;
  uop::UOp address(const uop::UOp& row, const uop::UOp& column) const;
};

/// Swizzling goes by the bits of an address.
inline constexpr int tile_alignment = 8 * uop::line_bytes;

}  // namespace mind::codegen

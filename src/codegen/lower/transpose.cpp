// Vectors that are loaded lane by lane from four neighbouring columns become loads of rows, transposed in registers.
#include <algorithm>
#include <array>

#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// Vector units shuffle cheaply within each group of four 32-bit lanes.
constexpr int side = 4;
using Square = std::array<UOp, side>;

bool is_column(const UOp& stack) {
  return stack.lanes() % side == 0 && size_of(stack.dtype()) == 4 &&
         std::ranges::all_of(stack.sources(), [](const UOp& part) {
           return part.is(Op::Load) && part[0].is(Op::Buffer) && !part[0].as<Binding>().aliased;
         });
}

UOp next_column(const UOp& column, int64_t distance) {
  UOps parts = column.sources();
  for (UOp& part : parts) part = load(part[0], (Polynomial(part[1]) + distance).node(), part[2]);
  return column.with(parts);
}

/// In each group of lanes, takes these of a's four (0 to 3) and b's four (4 to 7).
UOp shuffle(const UOp& a, const UOp& b, const std::array<int, side>& picks) {
  UOps parts;
  for (int first = 0; first < a.lanes(); first += side) {
    for (const int pick : picks) parts.push_back(extract(pick < side ? a : b, first + pick % side));
  }
  return make(Op::Stack, parts);
}

/// `column` and the three that follow it.
Square transposed(const UOp& column) {
  Square rows;
  for (int row = 0; row < side; ++row) {
    UOps parts;
    for (int first = 0; first < column.lanes(); first += side) {
      const UOp& start = column[first + row];
      for (int i = 0; i < side; ++i) parts.push_back(extract(load(start[0], start[1], start[2], side), i));
    }
    rows.at(row) = make(Op::Stack, parts);
  }
  const Square pairs{shuffle(rows[0], rows[1], {0, 4, 1, 5}), shuffle(rows[2], rows[3], {0, 4, 1, 5}),
                     shuffle(rows[0], rows[1], {2, 6, 3, 7}), shuffle(rows[2], rows[3], {2, 6, 3, 7})};
  return {shuffle(pairs[0], pairs[1], {0, 1, 4, 5}), shuffle(pairs[0], pairs[1], {2, 3, 6, 7}),
          shuffle(pairs[2], pairs[3], {0, 1, 4, 5}), shuffle(pairs[2], pairs[3], {2, 3, 6, 7})};
}

}  // namespace

UOp transpose_loads(const UOp& kernel, const Target&) {
  UOps columns = find_all(kernel, Op::Stack);
  std::erase_if(columns, [](const UOp& stack) { return !is_column(stack); });
  UOpSet unclaimed(columns.begin(), columns.end());
  UOpMap<UOp> replacements;
  for (const UOp& first : columns) {
    const Square run{first, next_column(first, 1), next_column(first, 2), next_column(first, 3)};
    if (!std::ranges::all_of(run, [&](const UOp& column) { return unclaimed.contains(column); })) continue;
    const Square loaded = transposed(first);
    for (int i = 0; i < side; ++i) {
      unclaimed.erase(run.at(i));
      replacements[run.at(i)] = loaded.at(i);
    }
  }
  return substitute(kernel, replacements);
}

}  // namespace mind::codegen

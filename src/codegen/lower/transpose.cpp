// Vectors that are loaded lane by lane from neighbouring columns become loads of rows, transposed in registers.
#include <algorithm>
#include <numeric>

#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// Vector units shuffle cheaply within each 16 bytes.
int side_of(const UOp& column) { return std::min(16 / size_of(column.dtype()), column.lanes()); }

bool is_column(const UOp& stack) {
  return stack.lanes() >= 4 && std::ranges::all_of(stack.sources(), [](const UOp& part) {
           const UOp& memory = part.is(Op::Load) ? storage_of(part[0]) : part;
           return memory.is(Op::Scratch) || (memory.is(Op::Buffer) && !memory.as<Binding>().aliased);
         });
}

UOp next_column(const UOp& column, int64_t distance) {
  UOps parts = column.sources();
  for (UOp& part : parts) part = load(part[0], (Polynomial(part[1]) + distance).node(), part[2]);
  return column.with(parts);
}

/// In each group of `side` lanes, alternates between half of a's and that half of b's.
UOp interleave(const UOp& a, const UOp& b, int side, int half) {
  std::vector<int> picks;
  for (int first = half * side / 2; first < a.lanes(); first += side) {
    for (int i = 0; i < side; ++i) picks.push_back(first + i / 2 + i % 2 * a.lanes());
  }
  return make(Op::Swap, {a, b}, Permutation{picks});
}

UOp joined(std::span<const UOp> vectors) {
  if (vectors.size() == 1) return vectors[0];
  const UOp low = joined(vectors.first(vectors.size() / 2)), high = joined(vectors.last(vectors.size() / 2));
  std::vector<int> picks(2 * static_cast<size_t>(low.lanes()));
  std::iota(picks.begin(), picks.end(), 0);
  return make(Op::Swap, {low, high}, Permutation{picks});
}

/// `column` and those that follow it.
UOps transposed(const UOp& column, int side) {
  UOps rows;
  for (int row = 0; row < side; ++row) {
    UOps parts;
    for (int first = 0; first < column.lanes(); first += side) {
      const UOp& start = column[first + row];
      parts.push_back(load(start[0], start[1], start[2], side));
    }
    rows.push_back(joined(parts));
  }
  // Each round moves one bit from the row's number to the lane's, and one back.
  for (int round = 1; round < side; round *= 2) {
    UOps mixed;
    for (int i = 0; i < side; ++i) mixed.push_back(interleave(rows[i / 2], rows[i / 2 + side / 2], side, i % 2));
    rows = std::move(mixed);
  }
  return rows;
}

/// Whether a column of bf16 and the next are the halves of words, in memory that the kernel only reads.
bool begins_words(const UOp& column) {
  return column.dtype() == bf16 && std::ranges::all_of(column.sources(), [](const UOp& part) {
           return part[0].is(Op::Buffer) && !part[0].as<Binding>().written && is_multiple(part[1], 2);
         });
}

/// Words fill the registers, take a round less to transpose, and hold a bf16 one instruction away from its f32.
void transpose_words(const UOps& run, UOpMap<UOp>& replacements) {
  UOps parts = run[0].sources();
  for (UOp& part : parts) part = load(make(Op::Words, {part[0]}), Polynomial(part[1]).divided(2).node(), part[2]);
  const UOps words = transposed(stack(parts), static_cast<int>(run.size()) / 2);
  for (size_t i = 0; i < run.size(); ++i) {
    const UOp& word = words[i / 2];
    replacements[run[i]] = part_of_a_word(word, static_cast<int>(i % 2), bf16);
    replacements[cast(run[i], f32)] = bitcast(i % 2 == 0 ? word << 16 : word & 0xffff0000, f32);
  }
}

}  // namespace

UOp transpose_loads(const UOp& kernel, const Target& target) {
  UOps columns = find_all(kernel, Op::Stack);
  std::erase_if(columns, [](const UOp& stack) { return !is_column(stack); });
  UOpSet unclaimed(columns.begin(), columns.end());
  UOpMap<UOp> replacements;
  for (const UOp& first : columns) {
    const int side = side_of(first);
    UOps run{first};
    while (std::ssize(run) < side && unclaimed.contains(run.back())) run.push_back(next_column(first, std::ssize(run)));
    if (!unclaimed.contains(run.back())) continue;
    for (const UOp& column : run) unclaimed.erase(column);
    if (begins_words(first)) {
      transpose_words(run, replacements);
      continue;
    }
    const UOps loaded = transposed(first, side);
    for (int i = 0; i < side; ++i) replacements[run[i]] = loaded[i];
  }
  // A load of scratch brings along the loops that filled it, as they were.
  return replacements.empty() ? kernel : transpose_loads(substitute(kernel, replacements), target);
}

}  // namespace mind::codegen

#include "codegen/matrix/unit.h"

#include "uop/loops.h"

namespace mind::codegen {

using namespace uop;

Sums::Sums(Script& script, int64_t strip_count, int64_t column_count)
    : strips(strip_count),
      columns(column_count),
      registers(script.scratch(f32, Space::registers, count())),
      warp(script.warp()),
      lane(script.lane()) {}

MatrixUnit::MatrixUnit(Script& script, const Target& target)
    : script_(script), by_groups_(target.matrix_unit == Target::MatrixUnit::warpgroup) {}

void MatrixUnit::clear(const Sums& sums) {
  for (int64_t sum = 0; sum < sums.count(); ++sum) script_.write(sums.registers, sum, constant(f32, 0));
}

void MatrixUnit::multiply(const Sums& sums, const Factor& a, const Factor& b, int64_t depth, bool adds) {
  if (by_groups_) {
    script_.run({Intrinsic::open_multiplies}, {register_run(sums.registers, 0, sums.count(), true)});
    const auto described = [&](int64_t strip, int64_t k) { return descriptor(a, strip * strip_rows, k); };
    return multiply_as_group(sums, described, a.across, b, depth, adds);
  }
  if (!adds) clear(sums);
  const auto loaded = [&](int64_t strip, int64_t k) {
    return register_run(fragments(a, true, strip * strip_rows + script_.warp() * 16, k), 0, 4, false);
  };
  multiply_as_warps(sums, loaded, b, depth);
}

void MatrixUnit::multiply(const Sums& sums, const UOp& a, const Factor& b, int64_t depth) {
  const auto held = [&](int64_t /*strip*/, int64_t k) { return register_run(a, k / 4, 4, false); };
  if (!by_groups_) return multiply_as_warps(sums, held, b, depth);
  script_.run({Intrinsic::open_multiplies},
              {register_run(sums.registers, 0, sums.count(), true), register_run(a, 0, depth / 4, true)});
  multiply_as_group(sums, held, false, b, depth, true);
}

void MatrixUnit::await(const std::vector<Sums>& finished, int64_t pending) {
  UOps operands{index(pending)};
  for (const Sums& sums : finished) operands.push_back(register_run(sums.registers, 0, sums.count(), true));
  if (by_groups_) script_.run({Intrinsic::await_multiplies}, operands);
}

/// Its fields count runs: the address, the distance between panels, and that between groups of 8 rows.
UOp MatrixUnit::descriptor(const Factor& factor, int64_t offset, int64_t k) const {
  constexpr uint64_t swizzles_lines = uint64_t{1} << 62;
  const Tile& tile = factor.tile;
  const auto address = [&](const UOp& own, const UOp& step) {
    return floor_div(factor.across ? tile.plain_address(step, own) : tile.plain_address(own, step), tile.run());
  };
  const uint64_t panels = factor.across ? tile.outer * line_bytes / run_bytes : 1, groups = tile_alignment / run_bytes;
  const UOp memory = machine_value({Intrinsic::address_of}, u32, {tile.memory, index(0)});
  const UOp first = address(factor.first, index(0));
  const UOp start = cast(((memory & 0x3ffff) >> 4) + cast(first, u32), u64);
  return start +
         (cast(address(factor.first + offset, index(k)) - first, u64) + (swizzles_lines | groups << 32 | panels << 16));
}

void MatrixUnit::multiply_as_group(const Sums& sums, const Fragments& a, bool a_across, const Factor& b, int64_t depth,
                                   bool adds) {
  for (int64_t k = 0; k < depth; k += 2 * b.tile.run()) {
    for (int64_t strip = 0; strip < sums.strips; ++strip) {
      script_.run({Intrinsic::multiply_group, b.tile.dtype, a_across, b.across},
                  {register_run(sums.registers, strip * sums.in_a_strip(), sums.in_a_strip(), true), a(strip, k),
                   descriptor(b, 0, k), index(adds || k > 0 ? 1 : 0)});
    }
  }
  script_.run({Intrinsic::commit_multiplies});
}

/// Of the four matrices, the left factor's go down first, and the right factor's along K first.
UOp MatrixUnit::fragments(const Factor& factor, bool is_left, const UOp& offset, int64_t k) {
  const Tile& tile = factor.tile;
  const UOp row = script_.lane() % 8, fast = floor_div(script_.lane(), 8) % 2, slow = floor_div(script_.lane(), 16);
  const UOp own = factor.first + offset + (is_left ? fast : slow) * 8, step = k + (is_left ? slow : fast) * tile.run();
  UOp words = script_.scratch(u32, Space::registers, 4);
  script_.run({Intrinsic::load_fragments, tile.dtype, factor.across},
              {register_run(words, 0, 4, true), tile.memory,
               factor.across ? tile.address(step + row, own) : tile.address(own + row, step)});
  for (int64_t i = 0; tile.dtype == f32 && i < 4; ++i) {
    script_.write(words, i, machine_value({Intrinsic::round_to_tf32}, u32, {script_.read(words, i)}));
  }
  return words;
}

void MatrixUnit::multiply_as_warps(const Sums& sums, const Fragments& a, const Factor& b, int64_t depth) {
  for (int64_t k = 0; k < depth; k += 2 * b.tile.run()) {
    UOps left;
    for (int64_t strip = 0; strip < sums.strips; ++strip) left.push_back(a(strip, k));
    for (int64_t column = 0; column < sums.columns; column += 16) {
      const UOp right = fragments(b, false, index(column), k);
      for (int64_t block = 0; block < 2 * sums.strips; ++block) {
        const int64_t strip = block / 2, half = block % 2, first = strip * sums.in_a_strip() + column / 2 + 4 * half;
        script_.run({Intrinsic::multiply_warp, b.tile.dtype}, {register_run(sums.registers, first, 4, true),
                                                               left[strip], register_run(right, 2 * half, 2, false)});
      }
    }
  }
}

}  // namespace mind::codegen

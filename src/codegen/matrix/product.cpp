// A product on a matrix unit. A workgroup stays on its processor and takes tile after tile of the result.
//
//     the filling team                       two multiplying teams
//     for each tile                          for each tile, or for every other
//       for each line of K                     for each line of K
//         await an empty slot                    await its slot; multiply; release the slot before
//         start the copies of both factors     epilogue
#include <algorithm>

#include "codegen/matrix/epilogue.h"
#include "codegen/matrix/matrix.h"
#include "codegen/matrix/ring.h"
#include "codegen/opt/analysis.h"
#include "uop/loops.h"
#include "uop/math/expand.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t multiplying_teams = 2;
/// The workgroups that run together take a patch of this many tiles along one side, and share their factors in cache.
constexpr int64_t widest_patch = 16;

/// One factor, and the one Range that the other lacks.
struct Side {
  UOp value, own;
  /// Whether its memory runs along `own`, and the unit can read it so.
  bool across = false;
};

struct Contraction {
  UOps batch;
  std::array<Side, 2> sides;
  UOp depth, effects;
  int next_axis;
};

Contraction contraction_of(const UOp& kernel) {
  const UOp step = find_all(kernel, Op::Accumulate)[0];
  Contraction product{
      .batch = {}, .sides = {}, .depth = step[2][0], .effects = kernel, .next_axis = axis_count(kernel)};
  std::array<UOps, 2> own;
  for (const UOp& binder : binders_of(kernel)) {
    if (binder[0] == product.depth) {
      product.effects = substitute(product.effects, {{get(binder, 0), finished_sum()}});
      continue;
    }
    const bool left = depends_on(step[0], binder[0]), right = depends_on(step[1], binder[0]);
    (left == right ? product.batch : own.at(left ? 0 : 1)).push_back(binder[0]);
    product.effects = binder[3];
  }
  for (size_t i = 0; i < 2; ++i) {
    UOps extents;
    for (const UOp& axis : own.at(i)) extents.push_back(extent_of(axis));
    const UOp merged = range({product.next_axis++}, product_of(extents));
    Places places;
    for (const UOp& digit : unflatten(merged, extents)) places.push_back({own.at(i)[places.size()], digit});
    const UOp value = placed(step[i], places);
    const auto cost = [&](const UOp& axis) { return access_cost(value, Op::Load, axis, 8); };
    const bool runs_along_own = depends_on(value, merged) && cost(merged) < cost(product.depth);
    product.sides.at(i) = {value, merged, size_of(value.dtype()) == 2 && runs_along_own};
    product.effects = placed(product.effects, places);
  }
  return product;
}

/// Instructions for each element, roughly.
double epilogue_work(const UOp& effects) {
  double work = 0;
  for (const UOp& node : topological_order(effects)) {
    if (is_elementwise(node.op()) && is_float(node.dtype())) work += node.op() >= Op::Exp || node.is(Op::Div) ? 25 : 1;
    if (node.is(Op::Load) || node.is(Op::Store)) work += size_of(node[0].dtype());
  }
  return work;
}

/// `tall` is the side that gives the tiles their rows.
struct Choice {
  size_t tall;
  Tiling tiling;
  double cycles;
};

/// The fastest first, as far as an estimate tells.
std::vector<Choice> choices_for(const Contraction& product, const Target& target) {
  const auto greatest = [](const UOp& axis) { return extent_of(axis).bounds().max; };
  int64_t batch = 1;
  for (const UOp& axis : product.batch) batch *= greatest(axis);
  std::vector<Choice> choices;
  for (const size_t tall : {0, 1}) {
    const Side &rows = product.sides.at(tall), &columns = product.sides.at(1 - tall);
    // Stores that run down the rows each fill a sector of memory with one element.
    const bool scatters =
        access_cost(product.effects, Op::Store, columns.own, 8) > access_cost(product.effects, Op::Store, rows.own, 8);
    const ProductSize size{batch,
                           greatest(rows.own),
                           greatest(columns.own),
                           greatest(product.depth),
                           size_of(rows.value.dtype()),
                           epilogue_work(product.effects) + (scatters ? 40 : 0),
                           MappedEpilogue::suits(product.effects, rows.own, columns.own)};
    for (const Tiling& tiling : tilings(target)) {
      if (columns.across && tiling.columns % (line_bytes / 2) != 0) continue;
      const double cycles = estimated_cycles(size, tiling, target);
      choices.insert(std::ranges::upper_bound(choices, cycles, {}, &Choice::cycles), {tall, tiling, cycles});
    }
  }
  return choices;
}

class ProductBuilder {
 public:
  ProductBuilder(const Contraction& product, const Choice& choice, const Target& target)
      : target_(target),
        product_(product),
        rows_(product.sides.at(choice.tall)),
        columns_(product.sides.at(1 - choice.tall)),
        tiling_(choice.tiling),
        line_(line_bytes / size_of(rows_.value.dtype())),
        steps_(simplify(ceil_div(extent_of(product.depth), line_))),
        grid_(grid()),
        script_(product.next_axis, minimum(product_of(grid_), target.processors),
                (multiplying_teams + 1) * team_threads),
        epilogue_(epilogue()),
        ring_(script_, target, {copy_of(rows_, tiling_.rows()), copy_of(columns_, tiling_.columns)},
              slots_for(tiling_, script_.workgroup_bytes(), target), tiling_.alternates ? 1 : multiplying_teams) {}

  UOp build() {
    divide_roles(
        script_, target_, multiplying_teams, ring_.is_mapped() ? engine_registers : copying_registers, [&] { fill(); },
        [&] { multiply(); });
    return script_.finish();
  }

 private:
  struct Corner {
    Places batch;
    UOp row, column;
  };

  UOp tiles_down() const { return simplify(ceil_div(extent_of(rows_.own), tiling_.rows())); }
  UOp tiles_across() const { return simplify(ceil_div(extent_of(columns_.own), tiling_.columns)); }
  bool rows_run_first() const { return tiles_down().bounds().max <= tiles_across().bounds().max; }

  /// The order of the tiles: the batch, patches of the side that has fewer, the other side, and within a patch.
  UOps grid() const {
    UOps extents;
    for (const UOp& axis : product_.batch) extents.push_back(extent_of(axis));
    const UOp fewer = rows_run_first() ? tiles_down() : tiles_across();
    const int64_t divisor = largest_divisor(integer_of(fewer).value_or(1), widest_patch);
    const UOp patches = 4 * divisor > widest_patch ? simplify(floor_div(fewer, divisor)) : index(1);
    extents.insert(extents.end(), {patches, rows_run_first() ? tiles_across() : tiles_down(),
                                   equals(patches, 1) ? fewer : index(divisor)});
    return extents;
  }

  /// How many tiles this workgroup takes.
  UOp own_tiles() const {
    if (product_of(grid_).bounds().max <= target_.processors) return index(1);
    return ceil_div(product_of(grid_) - script_.block(), target_.processors);
  }

  Corner corner(const UOp& own_tile) const {
    UOps digits = unflatten(script_.block() + own_tile * target_.processors, grid_);
    digits[0] = digits[0] % grid_[0];  // only to give it bounds
    Places batch;
    for (const UOp& axis : product_.batch) batch.push_back({axis, digits[batch.size()]});
    const UOp first = digits.end()[-3] * grid_.back() + digits.back(), second = digits.end()[-2];
    return {batch, (rows_run_first() ? first : second) * tiling_.rows(),
            (rows_run_first() ? second : first) * tiling_.columns};
  }

  TileCopy copy_of(const Side& side, int64_t extent) const {
    const DType dtype = side.value.dtype();
    return side.across ? TileCopy(side.value, product_.depth, side.own, {dtype, line_, extent}, target_)
                       : TileCopy(side.value, side.own, product_.depth, {dtype, extent, line_}, target_);
  }

  std::unique_ptr<Epilogue> epilogue() {
    if (stores_whole(tiling_, steps_.bounds().max, target_) &&
        MappedEpilogue::suits(product_.effects, rows_.own, columns_.own)) {
      return std::make_unique<MappedEpilogue>(script_, product_.effects, rows_.own, columns_.own, tiling_,
                                              multiplying_teams);
    }
    return std::make_unique<StagedEpilogue>(script_, target_, product_.effects, columns_.own, tiling_.columns,
                                            multiplying_teams);
  }

  void fill() {
    script_.repeat(own_tiles(), [&](const UOp& own_tile) {
      const Corner at = corner(own_tile);
      script_.repeat(steps_, [&](const UOp& step) {
        const auto origin = [&](const Side& side, const UOp& first) {
          return side.across ? Origin{at.batch, step * line_, first} : Origin{at.batch, first, step * line_};
        };
        ring_.fill(own_tile * steps_ + step, {origin(rows_, at.row), origin(columns_, at.column)});
      });
    });
    ring_.drain(own_tiles() * steps_);
  }

  void multiply() {
    const UOp team = script_.team() % multiplying_teams;
    const UOp first_row = tiling_.alternates ? index(0) : team * (tiling_.strips * strip_rows);
    const Sums sums(script_, tiling_.strips, tiling_.columns);
    script_.repeat(tiling_.alternates ? ceil_div(own_tiles() - team, multiplying_teams) : own_tiles(),
                   [&](const UOp& turn) {
                     const UOp own_tile = tiling_.alternates ? turn * multiplying_teams + team : turn;
                     multiply_tile(sums, own_tile, first_row);
                     const Corner at = corner(own_tile);
                     epilogue_->run(sums, team, at.batch, {rows_.own, at.row + first_row}, {columns_.own, at.column});
                   });
    epilogue_->end();
  }

  /// Teams that alternate wait for their turn, so that one's epilogue runs beside the other's products.
  void multiply_tile(const Sums& sums, const UOp& own_tile, const UOp& first_row) {
    MatrixUnit unit(script_, target_);
    unit.clear(sums);
    if (tiling_.alternates) await_turn(script_, own_tile);
    const UOp start = own_tile * steps_;
    script_.repeat(steps_, [&](const UOp& step) {
      ring_.await(start + step);
      unit.multiply(sums, {ring_.tile(0, start + step), rows_.across, first_row},
                    {ring_.tile(1, start + step), columns_.across}, line_);
      unit.await({}, 1);
      if (!unit.is_asynchronous()) return ring_.release(start + step);
      script_.when(step > 0, [&] { ring_.release(start + step + (ring_.slots() - 1)); });
    });
    if (tiling_.alternates) pass_turn(script_, own_tile, own_tiles());
    unit.await({sums});
    script_.when(boolean(unit.is_asynchronous()) & (steps_ > 0),
                 [&] { ring_.release(start + steps_ + (ring_.slots() - 1)); });
  }

  const Target& target_;
  const Contraction& product_;
  const Side &rows_, &columns_;
  Tiling tiling_;
  int64_t line_;
  UOp steps_;
  UOps grid_;
  Script script_;
  std::unique_ptr<Epilogue> epilogue_;
  Ring ring_;
};

}  // namespace

void matrix_product(Transformer& transformer, const Target& target) {
  constexpr int64_t worth_trying = 8;
  const Contraction product = contraction_of(transformer.kernel());
  const std::vector<Choice> choices = choices_for(product, target);
  std::vector<int64_t> ranks;
  while (std::ssize(ranks) < std::min(std::ssize(choices), worth_trying)) ranks.push_back(std::ssize(ranks));
  transformer.replace(ProductBuilder(product, choices[transformer.choose("tiling", 0, ranks)], target).build());
}

}  // namespace mind::codegen

// Attention on a matrix unit, with no score ever in memory. In each pass a workgroup keeps a block of rows of one side,
// and streams the other side past it. No two workgroups add to one result, so the gradients are deterministic.
//
//     pass              keeps       streams     in each step
//     forward           q           k, v        s = q k';  rescale by the new maximum;  out += p v
//     query_gradient    q, dout     k, v        s = q k';  dp = dout v';  dq += ds k
//     key_gradients     k, v        q, dout     s' = k q';  dp' = v dout';  dv += p' dout;  dk += ds' q
#include <algorithm>
#include <limits>

#include "codegen/matrix/matrix.h"
#include "codegen/matrix/ring.h"
#include "codegen/matrix/scores.h"
#include "codegen/opt/analysis.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t deepest_ring = 4;
/// That a thread can be left with.
constexpr int64_t fewest_registers = 24;
/// Of the streams of the heads that are at work together.
constexpr int64_t cached_stream_bytes = 16 << 20;
constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

UOp quickly(Intrinsic::Kind function, const UOp& x) { return machine_value({function}, f32, {x}); }
UOp power_of_two(const UOp& x) { return quickly(Intrinsic::quick_exp2, x); }
UOp greater_of(const UOp& x, const UOp& y) { return machine_value({Intrinsic::greater_number}, f32, {x, y}); }

bool is_wide(const AttentionViews& views) {
  return std::max(views.width(attend::keys), views.width(attend::values)) > 64;
}

struct Blocking {
  /// Each keeps a strip of rows.
  int64_t teams;
  /// The rows of the other side in one step.
  int64_t step;
  /// Whether one team's arithmetic on scores is made to run beside the other's products.
  bool takes_turns;
};

class AttentionBuilder {
 public:
  AttentionBuilder(const AttentionViews& views, int first_axis, Blocking blocking, const Target& target)
      : views_(views),
        target_(target),
        blocking_(blocking),
        by_keys_(views.form().pass == Attending::key_gradients),
        kept_(by_keys_ ? key_side : query_side),
        streamed_(by_keys_ ? query_side : key_side),
        script_(first_axis, product_of(heads()) * blocks(), (blocking.teams + 1) * team_threads),
        unit_(script_, target) {
    if (views.form().pass == Attending::forward) kept_.pop_back();
    locate();
    resident_.emplace(script_, target, copies(kept_, blocking.teams * strip_rows), 1, blocking.teams);
    std::vector<TileCopy> stream = copies(streamed_, blocking.step);
    if (by_keys_) notes_ = script_.scratch(f32, Space::workgroup, deepest_ring * 2 * blocking.step);
    const int64_t room = target.workgroup_bytes - script_.workgroup_bytes() - tile_alignment;
    const int64_t slots =
        std::clamp<int64_t>(room / (stream[0].shape().bytes() + stream[1].shape().bytes()), 1, deepest_ring);
    stream_.emplace(script_, target, std::move(stream), slots, blocking.teams, by_keys_);
  }

  UOp build() {
    const bool by_engine = resident_->is_mapped() && stream_->is_mapped();
    // These need every register that can be spared.
    const bool is_crowded = is_wide(views_) && views_.form().pass != Attending::query_gradient;
    const int64_t least = by_engine || by_keys_ ? engine_registers : copying_registers;
    const int64_t for_filling = by_engine && is_crowded ? fewest_registers : least;
    divide_roles(
        script_, target_, blocking_.teams, for_filling, [&] { fill(); },
        [&] {
          resident_->await(index(0));
          by_keys_ ? key_gradients() : views_.form().pass == Attending::forward ? forward() : query_gradient();
        });
    return script_.finish();
  }

 private:
  using Sources = std::vector<size_t>;
  static inline const Sources query_side{attend::queries, attend::gradient}, key_side{attend::keys, attend::values};

  struct Step {
    UOp position;
    UOps head;
    /// Of the other side.
    UOp first;
  };

  UOps heads() const { return {views_.extent(kept_[0], 0), views_.extent(kept_[0], 1), views_.extent(kept_[0], 2)}; }
  UOp blocks() const { return simplify(ceil_div(views_.extent(kept_[0], 3), blocking_.teams * strip_rows)); }
  UOp team_row() const { return script_.team() % blocking_.teams * strip_rows; }

  /// A few heads at a time, whose streams the cache holds. Of those, the blocks that see most go first.
  void locate() {
    const UOp all = product_of(heads());
    const int64_t stream_bytes =
        views_.extent(streamed_[0], 3).bounds().max * 2 * (views_.width(attend::keys) + views_.width(attend::values));
    const int64_t together = largest_divisor(integer_of(all).value_or(1), cached_stream_bytes / stream_bytes);
    const UOps digits = unflatten(script_.block(), {floor_div(all, together), blocks(), index(together)});
    head_ = unflatten(simplify(digits[0] * together + digits[2]), heads());
    first_ = simplify((by_keys_ ? digits[1] : blocks() - 1 - digits[1]) * (blocking_.teams * strip_rows));
  }

  std::vector<TileCopy> copies(const Sources& sources, int64_t rows) const {
    std::vector<TileCopy> all;
    for (const size_t source : sources) all.push_back(views_.copy(source, head_, rows, target_));
    return all;
  }

  std::vector<Origin> origins(const Sources& sources, const UOps& head, const UOp& row) const {
    std::vector<Origin> all;
    for (const size_t source : sources) all.push_back({views_.places(source, head), row, index(0)});
    return all;
  }

  /// The blocks of the other side in which any pair is visible; for keys, those of each head of the group. Returns
  /// their number.
  UOp for_each_step(const std::function<void(const Step&)>& take) {
    const UOp &queries = views_.extent(attend::queries, 3), end = views_.end(head_);
    const UOp reach = maximum(views_.reach(head_, first_ + (blocking_.teams * strip_rows - 1)), 0);
    const bool skips = by_keys_ && views_.form().causal;
    const UOp skipped = skips ? floor_div(maximum(first_ + queries - end, 0), blocking_.step) : index(0);
    const UOp count = simplify(maximum(ceil_div(by_keys_ ? queries : reach, blocking_.step) - skipped, 0));
    const UOp members = by_keys_ ? views_.extent(attend::queries, 2) : index(1);
    script_.repeat(members, [&](const UOp& member) {
      script_.repeat(count, [&](const UOp& step) {
        take({member * count + step,
              {head_[0], head_[1], by_keys_ ? member : head_[2]},
              (skipped + step) * blocking_.step});
      });
    });
    return members * count;
  }

  /// Of the logarithm (0) or the sum `along` (1) of one of a step's queries.
  UOp note_address(const Step& step, int which, const UOp& query) const {
    return (step.position % stream_->slots() * 2 + which) * blocking_.step + query;
  }

  void copy_notes(const Step& step) {
    const UOp query = script_.member() % blocking_.step;
    script_.when(script_.member() < blocking_.step, [&] {
      for (const int which : {0, 1}) {
        const UOp read = views_.at(attend::log_sums + which, step.head, step.first + query, index(0));
        script_.run({Intrinsic::copy_async}, {notes_, note_address(step, which, query), read[0], read[1], index(4),
                                              where(read[2], index(4), 0)});
      }
    });
  }

  void fill() {
    resident_->fill(index(0), origins(kept_, head_, first_));
    stream_->drain(for_each_step([&](const Step& step) {
      stream_->fill(step.position, origins(streamed_, step.head, step.first), [&] { copy_notes(step); });
    }));
    resident_->drain(index(1));
  }

  /// Begins the dot products of the rows of a kept tile with those of a streamed one.
  Sums dots(size_t tile, const Step& step) {
    Sums sums(script_, 1, blocking_.step);
    unit_.multiply(sums, {resident_->tile(tile, index(0)), false, team_row()}, {stream_->tile(tile, step.position)},
                   views_.width(streamed_[tile]), false);
    return sums;
  }

  UOp turn(const UOp& position) const { return 2 * position + script_.team() % 2; }

  /// Gives weights, each to be multiplied with a streamed tile, from the dot products of one step.
  using Weigh = std::function<UOps(const Step& step, const std::vector<Sums>& dots)>;

  /// `totals[i]` adds up the rows of the tile `first_tile + i` with the weights `i`. A team's turn is those products
  /// and the dot products of the next step.
  void stream(const std::vector<Sums>& totals, size_t first_tile, const Weigh& weigh) {
    constexpr int64_t most_sums_to_overlap = 96;
    const bool overlaps = totals[0].count() * std::ssize(totals) <= most_sums_to_overlap && stream_->slots() > 1;
    if (blocking_.takes_turns) await_turn(script_, turn(index(0)));
    const UOp steps = for_each_step([&](const Step& step) {
      stream_->await(step.position);
      std::vector<Sums> all;
      while (all.size() < kept_.size()) all.push_back(dots(all.size(), step));
      if (blocking_.takes_turns) pass_turn(script_, turn(step.position), turn(step.position + 1));
      std::vector<Sums> finished = totals;
      finished.push_back(all[0]);
      unit_.await(finished, std::ssize(all) - 1);
      script_.when(boolean(overlaps) & (step.position > 0),
                   [&] { stream_->release(step.position + (stream_->slots() - 1)); });
      const UOps weights = weigh(step, all);
      if (blocking_.takes_turns) await_turn(script_, turn(step.position + 1));
      for (size_t i = 0; i < totals.size(); ++i) {
        unit_.multiply(totals[i], weights[i], {stream_->tile(first_tile + i, step.position), true}, blocking_.step);
      }
      if (overlaps) return;
      unit_.await(totals);
      stream_->release(step.position);
    });
    if (blocking_.takes_turns) pass_turn(script_, turn(steps), 2 * steps + 2);
    unit_.await(totals);
  }

  Scores masked(const Sums& sums, const Step& step) {
    const UOp own = first_ + team_row();
    Scores scores(script_, views_, sums, step.head, by_keys_ ? Pair{step.first, own} : Pair{own, step.first}, by_keys_);
    scores.apply_masks();
    return scores;
  }

  Sums zeros(size_t tile) {
    Sums sums(script_, 1, stream_->tile(tile, index(0)).inner);
    unit_.clear(sums);
    return sums;
  }

  /// As the left factor of a product.
  UOp rounded(const UOps& weights) {
    UOp words = script_.scratch(u32, Space::registers, std::ssize(weights) / 2);
    const Intrinsic round{Intrinsic::round_pair, views_.body(attend::keys).dtype()};
    for (size_t i = 0; i < weights.size(); i += 2)
      script_.write(words, i / 2, machine_value(round, u32, {weights[i], weights[i + 1]}));
    return words;
  }

  /// Over the four threads that share a row.
  UOp across_row(UOp value, UOp (*join)(const UOp&, const UOp&)) {
    for (const int distance : {1, 2})
      value = join(value, script_.add(make(Op::Shuffle, {value, script_.lane() ^ distance})));
    return value;
  }

  static int64_t half_of(int64_t sum) { return sum / 2 % 2; }
  UOp own_row(const Sums& sums, int64_t half) const { return first_ + team_row() + sums.row(2 * half); }

  void store_result(size_t result, const UOp& row, const UOp& column, const UOp& value) {
    const UOp write = views_.at(attend::source_count + result, head_, row, column);
    script_.add(substitute(write, {{operand(f32, 0), value}}));
  }

  /// With a factor for each of the thread's two rows.
  void store_sums(size_t result, const Sums& sums, const UOps& factors) {
    for (int64_t sum = 0; sum < sums.count(); ++sum) {
      const UOp value = script_.read(sums.registers, sum) * factors[half_of(sum)];
      store_result(result, own_row(sums, half_of(sum)), sums.column(sum), value);
    }
  }

  /// For each of the thread's two rows: the greatest exponent so far, and this thread's part of the sum of powers.
  struct Softmax {
    UOp greatest, totals;
  };

  /// The weights of one step. The earlier sums shrink by what the greatest exponent has grown.
  UOps weights_of(const Sums& sums, const Scores& scores, const Softmax& softmax, const Sums& out) {
    UOps weights(sums.count());
    for (int64_t half = 0; half < 2; ++half) {
      UOp most = constant(f32, minus_infinity);
      for (int64_t sum = 0; sum < sums.count(); ++sum) {
        if (half_of(sum) == half) most = greater_of(most, weights[sum] = script_.read(sums.registers, sum));
      }
      const UOp before = script_.read(softmax.greatest, half);
      const UOp shift = greater_of(before, across_row(most, greater_of) * scores.exponent_scale());
      const UOp shrinking = power_of_two(before - shift);
      UOp total = script_.read(softmax.totals, half) * shrinking;
      for (int64_t sum = 0; sum < sums.count(); ++sum) {
        if (half_of(sum) != half) continue;
        const UOp power = power_of_two(fma(weights[sum], scores.exponent_scale(), -shift));
        total = total + power, weights[sum] = scores.dropped(sum, power);
      }
      script_.write(softmax.greatest, half, shift);
      script_.write(softmax.totals, half, total);
      for (int64_t sum = 0; sum < out.count(); ++sum) {
        if (half_of(sum) == half) script_.write(out.registers, sum, script_.read(out.registers, sum) * shrinking);
      }
    }
    return weights;
  }

  void forward() {
    const Sums out = zeros(1);
    const Softmax softmax{script_.scratch(f32, Space::registers, 2), script_.scratch(f32, Space::registers, 2)};
    for (int64_t half = 0; half < 2; ++half) {
      script_.write(softmax.greatest, half, constant(f32, attend::log_of_nothing));
      script_.write(softmax.totals, half, constant(f32, 0));
    }
    stream({out}, 1, [&](const Step& step, const std::vector<Sums>& dots) {
      return UOps{rounded(weights_of(dots[0], masked(dots[0], step), softmax, out))};
    });
    UOps norms;
    for (int64_t half = 0; half < 2; ++half) {
      const UOp sum = across_row(script_.read(softmax.totals, half), [](const UOp& x, const UOp& y) { return x + y; });
      const UOp total = where(equal(sum, 0), 1, sum),
                logarithm = script_.read(softmax.greatest, half) + quickly(Intrinsic::quick_log2, total);
      script_.when(script_.lane() % 4 < 1, [&] { store_result(1, own_row(out, half), index(0), logarithm); });
      norms.push_back(quickly(Intrinsic::quick_reciprocal, total));
    }
    store_sums(0, out, norms);
  }

  /// The weights after dropout, and the gradients of the scaled scores.
  struct Slopes {
    UOps weights, of_scores;
  };

  /// `noted` gives what `note_address` names, for the query of a sum.
  Slopes slopes_of(const Step& step, const std::vector<Sums>& dots,
                   const std::function<UOp(int which, int64_t sum)>& noted) {
    const Sums &sums = dots[0], &pulls = dots[1];
    const Scores scores = masked(sums, step);
    UOps powers;
    for (int64_t sum = 0; sum < sums.count(); ++sum) {
      const UOp score = script_.read(sums.registers, sum);
      powers.push_back(script_.add(power_of_two(fma(score, scores.exponent_scale(), -noted(0, sum)))));
    }
    unit_.await({pulls});
    Slopes slopes;
    for (int64_t sum = 0; sum < sums.count(); ++sum) {
      slopes.weights.push_back(scores.dropped(sum, powers[sum]));
      slopes.of_scores.push_back(powers[sum] *
                                 (scores.dropped(sum, script_.read(pulls.registers, sum)) - noted(1, sum)));
    }
    return slopes;
  }

  void query_gradient() {
    const Sums gradient = zeros(0);
    const auto noted = [&](int which, int64_t sum) {
      return views_.at(attend::log_sums + which, head_, own_row(gradient, half_of(sum)), index(0));
    };
    stream({gradient}, 0, [&](const Step& step, const std::vector<Sums>& dots) {
      return UOps{rounded(slopes_of(step, dots, noted).of_scores)};
    });
    store_sums(0, gradient, UOps(2, views_.scale()));
  }

  void key_gradients() {
    const Sums of_keys = zeros(0), of_values = zeros(1);
    stream({of_keys, of_values}, 0, [&](const Step& step, const std::vector<Sums>& dots) {
      UOp pair;  // serves four sums
      const Slopes slopes = slopes_of(step, dots, [&](int which, int64_t sum) {
        const UOp query = sum / 4 * 8 + script_.lane() % 4 * 2;
        if (sum % 4 == 0) pair = script_.read(notes_, note_address(step, which, query), 2);
        return make(Op::Extract, {pair}, Slot{static_cast<int>(sum % 2)});
      });
      return UOps{rounded(slopes.of_scores), rounded(slopes.weights)};
    });
    store_sums(0, of_keys, UOps(2, views_.scale()));
    store_sums(1, of_values, UOps(2, constant(f32, 1)));
  }

  const AttentionViews& views_;
  const Target& target_;
  Blocking blocking_;
  bool by_keys_;
  Sources kept_, streamed_;
  Script script_;
  MatrixUnit unit_;
  /// The workgroup's head, and the first of its rows.
  UOps head_;
  UOp first_;
  std::optional<Ring> resident_, stream_;
  UOp notes_;
};

/// As large as the registers allow. The forward pass rounds by steps, so its step is no choice of the tuner's.
Blocking blocking_for(const Transformer& transformer, const AttentionViews& views, const Target& target) {
  const Attending::Pass pass = views.form().pass;
  const bool by_groups = target.matrix_unit == Target::MatrixUnit::warpgroup;
  const bool wide = is_wide(views);
  const bool has_pairs = views.has(attend::mask) || views.has(attend::dropout);
  int64_t step = by_groups && !has_pairs && pass == Attending::forward ? 128 : 64;
  if (wide && (by_groups ? has_pairs && pass == Attending::key_gradients : pass != Attending::query_gradient))
    step = 32;
  if (pass != Attending::forward)
    step = transformer.choose("step", step, {32, by_groups && !wide && !has_pairs ? 128 : 64});

  const size_t own = pass == Attending::key_gradients ? attend::keys : attend::queries;
  const auto greatest = [&](int axis) { return views.extent(own, axis).bounds().max; };
  const int64_t strips = greatest(0) * greatest(1) * greatest(2) * ((greatest(3) + strip_rows - 1) / strip_rows);
  const bool has_registers = by_groups || (pass == Attending::forward && !has_pairs);
  const bool pairs_up = has_registers && greatest(3) > strip_rows && strips > target.processors;
  const int64_t teams = transformer.choose("teams", pairs_up ? 2 : 1, {1});
  return {teams, step, teams == 2 && transformer.choose("turns", by_groups ? 1 : 0, {0, 1}) != 0};
}

}  // namespace

void matrix_attention(Transformer& transformer, const Target& target) {
  const AttentionViews views(find_all(transformer.kernel(), Op::Attention)[0]);
  const Blocking blocking = blocking_for(transformer, views, target);
  transformer.replace(AttentionBuilder(views, axis_count(transformer.kernel()), blocking, target).build());
}

double attention_operations(const UOp& attention) {
  const AttentionViews views(attention);
  double pairs = static_cast<double>(views.extent(attend::keys, 3).bounds().max) / (views.form().causal ? 2 : 1);
  for (int axis = 0; axis < 4; ++axis) pairs *= static_cast<double>(views.extent(attend::queries, axis).bounds().max);
  return pairs *
         static_cast<double>((2 + views.form().pass) * (views.width(attend::keys) + views.width(attend::values)));
}

}  // namespace mind::codegen

#include "tensor/gradient_sum.h"

#include <map>

#include "tensor/operations/movement.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind::detail {
namespace {

using namespace uop;

/// Fewer are added as quickly.
constexpr size_t least_to_concatenate = 9;

/// Tensors of zeros but for stretches of one axis that don't overlap, by where each stretch starts.
using Stretches = std::map<int64_t, UOp>;

int64_t length_of(const UOp& padded) { return padded[0].shape()[padded.as<Along>().axis].bounds().max; }

bool is_stretch(const UOp& term) {
  return term.is(Op::Pad) && term[1] == constant(term.dtype(), 0) && integer_of(term[2]).value_or(-1) >= 0 &&
         integer_of(term[3]).value_or(-1) >= 0 && term.shape()[term.as<Along>().axis].is(Op::Const) &&
         length_of(term) > 0;
}

bool try_to_add(Stretches& stretches, const UOp& term) {
  if (!is_stretch(term)) return false;
  if (!stretches.empty() && stretches.begin()->second.as<Along>().axis != term.as<Along>().axis) return false;
  const int64_t start = term[2].bounds().min;
  const auto after = stretches.lower_bound(start);
  if (after != stretches.end() && after->first < start + length_of(term)) return false;
  if (after != stretches.begin() && std::prev(after)->first + length_of(std::prev(after)->second) > start) return false;
  stretches.emplace(start, term);
  return true;
}

UOp sum_of_stretches(const Stretches& stretches) {
  const UOp& first = stretches.begin()->second;
  const int axis = first.as<Along>().axis;
  UOps parts;
  int64_t end = 0;
  const auto fill_up_to = [&](int64_t position) {
    UOps gap = first.shape();
    gap[axis] = index(position - end);
    if (position > end) parts.push_back(filled(gap, first.dtype(), 0));
  };
  for (const auto& [start, term] : stretches) {
    fill_up_to(start);
    parts.push_back(term[0]);
    end = start + length_of(term);
  }
  fill_up_to(first.shape()[axis].bounds().max);
  return joined(std::move(parts), axis) + 0;  // the other terms' zeros would have made -0.0 into 0.0
}

}  // namespace

UOp sum_of_gradients(const UOps& terms) {
  UOp total;
  const auto add = [&](const UOp& term) { total = total ? total + term : term; };
  for (size_t next = 0; next < terms.size();) {
    Stretches run;
    while (next + run.size() < terms.size() && try_to_add(run, terms[next + run.size()])) {
    }
    const bool concatenates = run.size() >= least_to_concatenate;
    add(concatenates ? sum_of_stretches(run) : terms[next]);
    next += concatenates ? run.size() : 1;
  }
  return total;
}

}  // namespace mind::detail

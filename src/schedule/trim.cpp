#include "schedule/trim.h"

#include <algorithm>

#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// The conditions without which a factor is zero.
UOps zero_unless(const UOp& factor) {
  if (factor.is(Op::Load)) return conjuncts(factor[2]);
  return factor.is(Op::Where) && factor[2] == constant(factor.dtype(), 0) ? conjuncts(factor[0]) : UOps();
}

/// A recipe puts a factor's own axes in lanes, where all chains must be equally long; and any axis of dot products.
bool has_lanes_of_one_length(const UOp& product, const UOp& length) {
  const AxisSet &left = product[0].axes(), &right = product[1].axes();
  return left != right && (length.axes() & ~(left & right)).none();
}

UOp trimmed(const UOp& body, const UOp& chain) {
  const UOp &counter = chain[0], &product = chain[2][0];
  if (!product.is(Op::Fma)) return body;
  const UOps others = zero_unless(product[1]);
  for (const UOp& test : zero_unless(product[0])) {
    if (!test.is(Op::Less) || std::ranges::count(others, test) == 0) continue;
    const UOp room = (Polynomial(test[1]) - Polynomial(test[0]) + Polynomial(counter)).node();
    const UOp untested = simplify(substitute(product, {{test, boolean(true)}}));
    if (depends_on(room, counter) || !untested.is(Op::Fma) || !has_lanes_of_one_length(untested, room)) continue;
    const UOp shorter = counter.with({simplify(minimum(extent_of(counter), room))});
    return simplify(substitute(substitute(body, {{test, boolean(true)}}), {{counter, shorter}}));
  }
  return body;
}

}  // namespace

void trim_products(Schedule& schedule, const Target& target) {
  if (target.has_workgroups()) return;
  for (Kernel& kernel : schedule.kernels) {
    for (const UOp& loop : kernel.body.contains(Op::Fma) ? find_all(kernel.body, Op::Loop) : UOps()) {
      if (axis_of(loop).role == Role::product) kernel.body = trimmed(kernel.body, loop);
    }
  }
}

}  // namespace mind::schedule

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

UOp trimmed(const UOp& body, const UOp& chain) {
  const UOp &counter = chain[0], &product = chain[2][0];
  // Dot products run side by side in the lanes, and so must be equally long.
  if (!product.is(Op::Fma) || product[0].axes() == product[1].axes()) return body;
  const UOps others = zero_unless(product[1]);
  for (const UOp& test : zero_unless(product[0])) {
    if (!test.is(Op::Less) || std::ranges::count(others, test) == 0) continue;
    const UOp room = (Polynomial(test[1]) - Polynomial(test[0]) + Polynomial(counter)).node();
    if (depends_on(room, counter)) continue;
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

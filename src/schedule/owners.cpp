#include "schedule/owners.h"

#include <algorithm>
#include <bit>

#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// Every owner reads every index, so more threads than can run at once would only add to the work.
constexpr int64_t threads_of_a_processor = 256;
/// Applying an update takes about as long as passing over so many.
constexpr int64_t most_owners = 128, fewest_updates_to_share = 64;

UOp with_owners(const UOp& body, const Target& target) {
  const UOps loops = find_all(body, Op::Loop), stores = find_all(body, Op::Store);
  if (loops.empty() || stores.size() != 1 || loops[0][3].sources() != stores) return body;
  const UOp &step = loops[0][0], &write = stores[0];
  const Polynomial moving =
      Polynomial(write[1]).select([&](const Monomial& term) { return depends_on(term.node(), step); });
  if (axis_of(loops[0]).role != Role::ordered || !loops[0][1].sources().empty() || moving.terms().size() != 1 ||
      extent_of(step).bounds().max < fewest_updates_to_share) {
    return body;
  }
  int64_t wanted = threads_of_a_processor * target.processors;
  for (const UOp& loop : std::span(loops).subspan(1)) wanted /= std::max<int64_t>(extent_of(loop[0]).bounds().max, 1);
  if (wanted < 2) return body;

  int axis = 0;
  for (const UOp& loop : loops) axis = std::max(axis, axis_of(loop).id + 1);
  const auto owners = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(wanted, most_owners)));
  const int64_t stride = moving.terms()[0].coefficient;
  const UOp owner = range({axis}, index(owners)), place = moving.divided(stride).node();
  const UOp rightful = maximum(place, 0) % owners;
  // The term adds nothing, and shows that owners store to different addresses.
  const UOp own = store(write[0], write[1] + (owner - rightful) * stride, write[2], write[3]);
  const UOp shared = substitute(body, {{write, make(Op::If, {equal(rightful, owner), own, group({})})}});
  return simplify(group({nest({owner}, shared.sources())}));
}

}  // namespace

void share_scatters(Schedule& schedule, const Target& target) {
  if (!target.has_workgroups()) return;
  for (Kernel& kernel : schedule.kernels) {
    if (kernel.body.contains(Op::After)) kernel.body = with_owners(kernel.body, target);
  }
}

}  // namespace mind::schedule

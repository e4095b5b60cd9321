// The scheduler's passes, in order.
#include "schedule/schedule.h"

#include "schedule/attention.h"
#include "schedule/chain.h"
#include "schedule/emit.h"
#include "schedule/fuse.h"
#include "schedule/matrix.h"
#include "schedule/memory.h"
#include "schedule/operands.h"
#include "schedule/owners.h"
#include "schedule/prepare.h"
#include "schedule/share.h"
#include "schedule/skinny.h"
#include "schedule/split.h"
#include "schedule/tighten.h"
#include "schedule/trim.h"
#include "uop/build.h"
#include "uop/simplify.h"
#include "uop/verify.h"

namespace mind::schedule {

using namespace uop;

Schedule schedule(const Request& request, const Target& target, const Observer& observe) {
  const auto checked = [&](std::string_view pass, UOp graph) {
    verify(graph, Level::tensor, pass);
    if (observe) observe(pass, graph);
    return graph;
  };
  UOp graph = checked("tracing", tuple(request.outputs));
  graph = checked("prepare", prepare(choose_tiled_forms(graph, target)));
  if (target.has_matrix_unit())
    graph = checked("use_matrix_unit", simplify(use_matrix_unit(drop_round_trips(graph), target)));
  if (target.has_matrix_unit()) graph = checked("skinny_products", simplify(reduce_skinny_products(graph, target)));
  Packing packing = pack_weights(graph, request.weights, target);
  if (packing.graph != graph) graph = checked("pack_weights", packing.graph);
  graph = checked("split_reductions", split_reductions(graph, target));

  const Layouts layouts(graph, std::move(packing.panels), target);
  Schedule result = emit_kernels(request.inputs, graph.sources(), fuse(graph.sources(), layouts, target), layouts);
  trim_products(result, target);
  elide_copies(result, request.inputs.size());
  keep_steady_work(result, request.weights);
  plan_in_place(result, request.donations);
  share_scatters(result, target);
  form_chains(result, target);
  tighten_loops(result, target);
  overwrite_locals(result);
  plan_arena(result, request.inputs.size());
  share_kernels(result);
  return result;
}

}  // namespace mind::schedule

// An address with a part from a table is not a counter's multiple, so no compiler would move the rest of it out of the
// loop. A pointer for that rest does move, and leaves the table's entry to the instruction's own addressing.
#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"

namespace mind::codegen {

using namespace uop;

UOp hoist_bases(const UOp& kernel, const Target& target) {
  if (target.has_workgroups()) return kernel;
  const auto is_tabulated = [](const Monomial& term) {
    const UOp& atom = term.atoms[0];
    return term.is(Op::Cast) && atom[0].is(Op::Load) && storage_of(atom[0][0]).is(Op::Scratch);
  };
  return transform(kernel, [&](const UOp& node, UOps sources) {
    if ((!node.is(Op::Load) && !node.is(Op::Prefetch)) || node[1].lanes() > 1) return node.with(std::move(sources));
    const Polynomial address(sources[1]), entry = address.select(is_tabulated);
    if (entry.terms().empty()) return node.with(std::move(sources));
    const UOp base = make(Op::Offset, {sources[0], (address - entry - address.constant()).node()});
    sources[0] = make(Op::Offset, {base, entry.node()}), sources[1] = index(address.constant());
    return node.with(std::move(sources));
  });
}

}  // namespace mind::codegen

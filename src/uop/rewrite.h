// Walking and rewriting graphs. Nothing here recurses, so a graph may be as deep as memory allows.
#pragma once

#include <functional>

#include "uop/uop.h"

namespace mind::uop {

class Rules;

/// Whether a walk looks at a node and below it. An empty filter admits all.
using Filter = std::function<bool(const UOp&)>;

/// Each admitted node once, sources first and from left to right.
UOps topological_order(const UOp& root, const Filter& admit = {});

/// The same nodes, without the cost of counting references: they last as long as `root` does.
std::vector<const UOp*> borrowed_order(const UOp& root, const Filter& admit = {});

/// The nodes with this operation, in topological order.
UOps find_all(const UOp& root, Op op);

/// One pass from the leaves up. `visit` gets each admitted node and what its sources became, and says what it becomes.
UOp transform(const UOp& root, const std::function<UOp(const UOp& node, UOps sources)>& visit,
              const Filter& admit = {});

/// Replaces all at once: a replacement is not searched again.
UOp substitute(const UOp& root, const UOpMap<UOp>& replacements);

/// Applies `step` from the leaves up, and again to what it returns, until it returns null everywhere.
UOp rewrite(const UOp& root, const std::function<UOp(const UOp&)>& step, const Filter& admit = {});
UOp rewrite(const UOp& root, const Rules& rules);

}  // namespace mind::uop

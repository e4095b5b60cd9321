#include "uop/rewrite.h"

#include <algorithm>
#include <forward_list>

#include "mind/error.h"
#include "support/format.h"
#include "uop/lineage.h"
#include "uop/node_table.h"
#include "uop/pattern.h"

namespace mind::uop {
namespace {

constexpr size_t usual_depth = 32;

/// Calls `visit` for each admitted node once, sources first and from left to right.
template <class Visit>
void walk(const UOp& root, const Filter& admit, Visit visit) {
  if (admit && !admit(root)) return;
  VisitedNodes seen;
  std::vector<std::pair<const UOp*, size_t>> stack;  // a node, and its next source
  stack.reserve(usual_depth);
  stack.emplace_back(&root, 0);
  while (!stack.empty()) {
    auto& [node, next] = stack.back();
    if (next == node->sources().size()) {
      visit(*node);
      stack.pop_back();
    } else if (const UOp& source = (*node)[next++]; (!admit || admit(source)) && seen.insert(source).second) {
      stack.emplace_back(&source, 0);
    }
  }
}

/// What nodes have become. Most stay as they are, and cost nothing here.
class Changes {
 public:
  void record(const UOp& node, UOp result) {
    if (result == node) return;
    Lineage::note(node, result);
    results_.insert(node).first = std::move(result);
  }

  const UOp& of(const UOp& node) const {
    const UOp* result = results_.find(node);
    return result != nullptr ? *result : node;
  }

  UOps sources_of(const UOp& node) const {
    UOps sources;
    sources.reserve(node.sources().size());
    for (const UOp& source : node.sources()) sources.push_back(of(source));
    return sources;
  }

  /// The node on what its sources have become, or null if they are as they were.
  UOp rebuilt(const UOp& node) const {
    const auto has_changed = [&](const UOp& source) { return results_.find(source) != nullptr; };
    return std::ranges::any_of(node.sources(), has_changed) ? node.with(sources_of(node)) : UOp();
  }

 private:
  NodeTable<UOp> results_;
};

}  // namespace

std::vector<const UOp*> borrowed_order(const UOp& root, const Filter& admit) {
  std::vector<const UOp*> order;
  walk(root, admit, [&](const UOp& node) { order.push_back(&node); });
  return order;
}

UOps topological_order(const UOp& root, const Filter& admit) {
  UOps order;
  walk(root, admit, [&](const UOp& node) { order.push_back(node); });
  return order;
}

UOps find_all(const UOp& root, Op op) {
  UOps found;
  const auto keep = [&](const UOp& node) {
    if (node.is(op)) found.push_back(node);
  };
  walk(root, [op](const UOp& node) { return node.contains(op); }, keep);
  return found;
}

UOp transform(const UOp& root, const std::function<UOp(const UOp&, UOps)>& visit, const Filter& admit) {
  Changes changes;
  walk(root, admit, [&](const UOp& node) { changes.record(node, visit(node, changes.sources_of(node))); });
  return changes.of(root);
}

UOp substitute(const UOp& root, const UOpMap<UOp>& replacements) {
  OpSet replaced;
  for (const auto& [node, replacement] : replacements) replaced.set(static_cast<size_t>(node.op()));
  Changes changes;
  const auto visit = [&](const UOp& node) {
    const auto found = replaced[static_cast<size_t>(node.op())] ? replacements.find(node) : replacements.end();
    if (found != replacements.end()) return changes.record(node, found->second);
    if (UOp rebuilt = changes.rebuilt(node)) changes.record(node, std::move(rebuilt));
  };
  walk(root, [&](const UOp& node) { return (node->ops & replaced).any(); }, visit);
  return changes.of(root);
}

UOp rewrite(const UOp& root, const std::function<UOp(const UOp&)>& step, const Filter& admit) {
  if (admit && !admit(root)) return root;
  struct Frame {
    const UOp* node;
    size_t next_source = 0;
    const UOp* successor = nullptr;  // what the node turned into; the node's result is this one's
  };
  std::forward_list<UOp> successors;
  NodeTable<bool> is_finished;
  Changes changes;
  std::vector<Frame> stack;
  stack.reserve(usual_depth);
  const auto enter = [&](const UOp& node) {
    const auto [finished, fresh] = is_finished.insert(node);
    if (fresh) return stack.push_back({&node});
    if (!finished) support::fail<Error>("internal error: rewrite rules loop at {}", name_of(node.op()));
  };
  for (enter(root); !stack.empty();) {
    Frame& frame = stack.back();
    const UOp& node = *frame.node;
    if (frame.next_source < node.sources().size()) {
      if (const UOp& source = node[frame.next_source++]; !admit || admit(source)) enter(source);
      continue;
    }
    if (frame.successor != nullptr) {
      changes.record(node, changes.of(*frame.successor));
    } else {
      UOp next = changes.rebuilt(node);
      if (!next) next = step(node);
      if (next && next != node) {
        frame.successor = &successors.emplace_front(std::move(next));
        if (!admit || admit(*frame.successor)) enter(*frame.successor);
        continue;
      }
    }
    is_finished.insert(node).first = true;
    stack.pop_back();
  }
  return changes.of(root);
}

UOp rewrite(const UOp& root, const Rules& rules) {
  return rewrite(
      root, [&](const UOp& node) { return rules.apply(node); },
      [&](const UOp& node) { return (node->ops & rules.roots()).any(); });
}

}  // namespace mind::uop

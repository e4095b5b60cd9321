#include "uop/rewrite.h"

#include "mind/error.h"
#include "support/format.h"
#include "uop/pattern.h"

namespace mind::uop {
namespace {

UOps mapped_sources(const UOp& node, const UOpMap<UOp>& results) {
  UOps sources = node.sources();
  for (UOp& source : sources) {
    if (const auto found = results.find(source); found != results.end()) source = found->second;
  }
  return sources;
}

}  // namespace

std::vector<const UOp*> borrowed_order(const UOp& root, const Filter& admit) {
  std::vector<const UOp*> order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const UOp*, size_t>> stack;  // a node, and its next source
  const auto enter = [&](const UOp& node) {
    if ((!admit || admit(node)) && seen.insert(node.get()).second) stack.emplace_back(&node, 0);
  };
  enter(root);
  while (!stack.empty()) {
    auto& [node, next] = stack.back();
    if (next < node->sources().size()) {
      enter((*node)[next++]);
    } else {
      order.push_back(node);
      stack.pop_back();
    }
  }
  return order;
}

UOps topological_order(const UOp& root, const Filter& admit) {
  UOps order;
  for (const UOp* node : borrowed_order(root, admit)) order.push_back(*node);
  return order;
}

UOps find_all(const UOp& root, Op op) {
  UOps nodes = topological_order(root, [op](const UOp& node) { return node.contains(op); });
  std::erase_if(nodes, [&](const UOp& node) { return !node.is(op); });
  return nodes;
}

UOp transform(const UOp& root, const std::function<UOp(const UOp&, UOps)>& visit, const Filter& admit) {
  UOpMap<UOp> results;
  UOp result = root;
  for (const UOp& node : topological_order(root, admit)) {
    result = visit(node, mapped_sources(node, results));
    if (result != node) results.emplace(node, result);
  }
  return result;
}

UOp substitute(const UOp& root, const UOpMap<UOp>& replacements) {
  return transform(root, [&](const UOp& node, UOps sources) {
    const auto found = replacements.find(node);
    return found != replacements.end() ? found->second : node.with(std::move(sources));
  });
}

UOp rewrite(const UOp& root, const std::function<UOp(const UOp&)>& step, const Filter& admit) {
  if (admit && !admit(root)) return root;
  struct Frame {
    UOp node;
    size_t next_source = 0;
    UOp successor = {};  // what the node turned into; the node's result is this one's
  };
  UOpMap<UOp> results{{root, UOp()}};  // null while a node is on the stack
  std::vector<Frame> stack{{root}};
  const auto enter = [&](UOp node) {
    if (admit && !admit(node)) return;
    const auto [entry, fresh] = results.try_emplace(node);
    if (fresh) return stack.push_back({std::move(node)});
    if (!entry->second) support::fail<Error>("internal error: rewrite rules loop at {}", name_of(node.op()));
  };
  while (!stack.empty()) {
    Frame& frame = stack.back();
    if (frame.next_source < frame.node.sources().size()) {
      enter(frame.node[frame.next_source++]);
      continue;
    }
    if (!frame.successor) {
      const UOp rebuilt = frame.node.with(mapped_sources(frame.node, results));
      frame.successor = rebuilt != frame.node ? rebuilt : step(rebuilt);
      if (frame.successor && frame.successor != frame.node) {
        enter(frame.successor);
        continue;
      }
      results[frame.node] = frame.node;
    } else {
      const auto found = results.find(frame.successor);
      results[frame.node] = found != results.end() ? found->second : frame.successor;
    }
    stack.pop_back();
  }
  return results[root];
}

UOp rewrite(const UOp& root, const Rules& rules) {
  return rewrite(
      root, [&](const UOp& node) { return rules.apply(node); },
      [&](const UOp& node) { return (node->ops & rules.roots()).any(); });
}

}  // namespace mind::uop

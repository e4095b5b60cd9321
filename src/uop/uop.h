// The node of the IR. Nodes are immutable and interned: equal graphs are one graph, and `==` compares pointers.
#pragma once

#include <atomic>
#include <bitset>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "uop/op.h"
#include "uop/payload.h"
#include "uop/type.h"

namespace mind::uop {

struct Node;

/// The values that an integer or a bool can take, both ends included.
struct Interval {
  int64_t min, max;
  bool within(int64_t low, int64_t high) const { return min >= low && max <= high; }
};

/// A set of loop axes, by id.
using AxisSet = std::bitset<256>;
/// A set of operations, by their numbers.
using OpSet = std::bitset<op_count>;

/// A counted reference to a node, or null.
class UOp {
 public:
  UOp() = default;
  UOp(const UOp& other) noexcept;
  UOp(UOp&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  UOp& operator=(UOp other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~UOp() {
    if (node_ != nullptr) release(node_);
  }

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const UOp&) const = default;
  const Node* operator->() const { return node_; }
  const Node* get() const { return node_; }

  Op op() const;
  bool is(Op op) const;
  Type type() const;
  DType dtype() const { return type().dtype; }
  int lanes() const { return type().lanes; }
  const std::vector<UOp>& sources() const;
  const UOp& operator[](size_t source) const { return sources()[source]; }
  template <class P>
  const P& as() const;

  /// A tensor's extents; none for anything else.
  const std::vector<UOp>& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  Interval bounds() const;
  /// The axes that the node depends on and doesn't bind itself.
  const AxisSet& axes() const;
  /// Whether the node or any below it has the operation, so that a walk can pass by the graphs that lack it.
  bool contains(Op op) const;

  /// The same operation on other sources.
  UOp with(std::vector<UOp> sources) const;

 private:
  friend UOp make(Op op, Type type, std::vector<UOp> sources, Payload payload);
  explicit UOp(Node* counted) : node_(counted) {}
  static void release(Node* node) noexcept;

  Node* node_ = nullptr;
};

using UOps = std::vector<UOp>;

struct Node {
  Op op;
  Type type;
  UOps sources;
  Payload payload;
  /// Of the structure alone, so it is the same in every run and may order nodes.
  uint64_t hash;

  // Derived from the above, once.
  UOp shape = {};
  Interval bounds = {};
  AxisSet axes = {};
  /// Its own, and those of all below it.
  OpSet ops = {};

  /// Set once `simplify` has found nothing to do here.
  mutable std::atomic<bool> simplified = false;
  std::atomic<uint32_t> references = 1;
  /// In the intern table's bucket, or in the list of nodes waiting to be freed.
  Node* next = nullptr;
};

/// The one way to make a node. `type` counts only where the sources don't determine it.
UOp make(Op op, Type type, UOps sources, Payload payload = {});
inline UOp make(Op op, UOps sources, Payload payload = {}) {
  return make(op, Type(), std::move(sources), std::move(payload));
}

inline UOp::UOp(const UOp& other) noexcept : node_(other.node_) {
  if (node_ != nullptr) node_->references.fetch_add(1, std::memory_order_relaxed);
}
inline Op UOp::op() const { return node_->op; }
inline bool UOp::is(Op op) const { return node_->op == op; }
inline Type UOp::type() const { return node_->type; }
inline const UOps& UOp::sources() const { return node_->sources; }
inline Interval UOp::bounds() const { return node_->bounds; }
inline const AxisSet& UOp::axes() const { return node_->axes; }
inline bool UOp::contains(Op op) const { return node_->ops[static_cast<size_t>(op)]; }
template <class P>
const P& UOp::as() const {
  return std::get<P>(node_->payload);
}

struct UOpHash {
  size_t operator()(const UOp& node) const noexcept { return node->hash; }
};
/// For look-up only: iterate over a topological order instead, so that results don't depend on a table's layout.
template <class T>
using UOpMap = std::unordered_map<UOp, T, UOpHash>;
using UOpSet = std::unordered_set<UOp, UOpHash>;

}  // namespace mind::uop

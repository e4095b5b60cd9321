#include "uop/uop.h"

#include "support/fork_safe_mutex.h"
#include "support/hash.h"
#include "uop/infer.h"

namespace mind::uop {
namespace {

using support::mix;

template <class T>
uint64_t mix_field(uint64_t hash, const T& field) {
  if constexpr (requires { field.size(); }) {
    for (const auto& item : field) hash = mix_field(hash, item);
    return mix(hash, field.size());
  } else {
    return mix(hash, static_cast<uint64_t>(field));
  }
}

bool equal(const Payload& left, const Payload& right) {
  const auto same = [&]<class P>(const P& payload) { return payload.fields() == std::get<P>(right).fields(); };
  return left.index() == right.index() && std::visit(same, left);
}

struct Sought {
  Op op;
  Type type;
  const UOps& sources;
  const Payload& payload;
  uint64_t hash;
};

/// Chained through the nodes themselves. It holds no references: a node unlinks itself when its last one goes.
class InternTable {
 public:
  static InternTable& instance() {
    static InternTable& table = *new InternTable;  // never destroyed: global tensors outlive every static
    return table;
  }

  /// A live node equal to `wanted`, with a reference taken; else what `otherwise` gives, which is linked unless null.
  template <class Otherwise>
  Node* find(const Sought& wanted, Otherwise otherwise) {
    const std::lock_guard lock(mutex_);
    for (Node* node = bucket(wanted.hash); node != nullptr; node = node->next) {
      if (node->hash == wanted.hash && node->op == wanted.op && node->type == wanted.type &&
          node->sources == wanted.sources && equal(node->payload, wanted.payload) && retain(*node)) {
        return node;
      }
    }
    if (size_ >= buckets_.size()) grow();
    Node* fresh = otherwise();
    if (fresh != nullptr) link(fresh), ++size_;
    return fresh;
  }

  void erase(Node* node) {
    const std::lock_guard lock(mutex_);
    Node** link = &bucket(node->hash);
    while (*link != node) link = &(*link)->next;
    *link = node->next;
    --size_;
  }

 private:
  /// Fails for a node that another thread is about to erase.
  static bool retain(Node& node) {
    uint32_t count = node.references.load(std::memory_order_relaxed);
    while (count != 0 && !node.references.compare_exchange_weak(count, count + 1)) {
    }
    return count != 0;
  }

  Node*& bucket(uint64_t hash) { return buckets_[hash & (buckets_.size() - 1)]; }
  void link(Node* node) { node->next = std::exchange(bucket(node->hash), node); }

  void grow() {
    for (Node* node : std::exchange(buckets_, std::vector<Node*>(buckets_.size() * 4))) {
      while (node != nullptr) link(std::exchange(node, node->next));
    }
  }

  support::ForkSafeMutex mutex_;
  std::vector<Node*> buckets_ = std::vector<Node*>(4096);
  size_t size_ = 0;
};

std::unique_ptr<Node> new_node(Op op, Type type, UOps&& sources, Payload&& payload, uint64_t hash) {
  // NOLINTNEXTLINE(modernize-make-unique): before version 16, clang can't make an aggregate that way.
  std::unique_ptr<Node> node(new Node{op, type, std::move(sources), std::move(payload), hash});
  node->shape = infer_shape(*node);
  node->bounds = infer_bounds(*node);
  node->axes = infer_axes(*node);
  node->ops.set(static_cast<size_t>(op));
  for (const UOp& source : node->sources) node->ops |= source->ops;
  return node;
}

uint64_t next_serial() {
  static std::atomic<uint64_t> counter = 0;
  return ++counter;
}

}  // namespace

Object::Object() : serial(next_serial()) {}

uint64_t hash_of(const Payload& payload) {
  uint64_t hash = payload.index();
  const auto mix_all = [&](const auto&... fields) { ((hash = mix_field(hash, fields)), ...); };
  std::visit([&](const auto& held) { std::apply(mix_all, held.fields()); }, payload);
  return hash;
}

UOp make(Op op, Type type, UOps sources, Payload payload) {
  type = infer_type(op, type, sources, payload);
  // A function's address differs from run to run.
  const uint64_t detail = op == Op::Foreign ? hash_of(Named{std::get<Routine>(payload).name}) : hash_of(payload);
  uint64_t hash = mix(mix(mix(detail, uint64_t(op)), uint64_t(type.dtype)), type.lanes);
  for (const UOp& source : sources) hash = mix(hash, source->hash);

  InternTable& table = InternTable::instance();
  const Sought wanted{op, type, sources, payload, hash};
  const auto create = [&] { return new_node(op, type, std::move(sources), std::move(payload), hash); };
  const bool makes_a_shape = op == Op::Get ? sources[0].is(Op::Attend) : is_tensor_op(op) && op != Op::Value;
  if (!makes_a_shape) return UOp(table.find(wanted, [&] { return create().release(); }));

  // Inferring a shape makes nodes of its own, so that runs between two visits to the table.
  if (Node* found = table.find(wanted, [] { return nullptr; })) return UOp(found);
  std::unique_ptr<Node> node = create();
  return UOp(table.find({op, type, node->sources, node->payload, hash}, [&] { return node.release(); }));
}

void UOp::release(Node* node) noexcept {
  if (node->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  InternTable::instance().erase(node);

  // Freeing a node releases its sources. They queue here, so that a deep graph takes no stack.
  static thread_local Node* waiting = nullptr;
  static thread_local bool draining = false;
  node->next = std::exchange(waiting, node);
  if (std::exchange(draining, true)) return;
  while (waiting != nullptr) delete std::exchange(waiting, waiting->next);
  draining = false;
}

const UOps& UOp::shape() const {
  static const UOps& none = *new UOps;
  return node_->shape ? node_->shape.sources() : none;
}

UOp UOp::with(UOps sources) const {
  return sources == node_->sources ? *this : make(op(), type(), std::move(sources), node_->payload);
}

}  // namespace mind::uop

#include "tensor/snapshot.h"

#include <algorithm>

#include "jit/watch/provenance.h"
#include "uop/build.h"

namespace mind::detail {
namespace {

using namespace uop;

/// A loop such as `x = f(x); print(sum(x))` never asks for x itself. After this many rounds it is kept anyway, so that
/// the work of a round stays the same.
constexpr int oldest_generation = 3;

bool is_lazy(const UOp& node) { return node.is(Op::Value) && cell_of(node).definition; }
bool is_transparent(const UOp& node) { return node.is(Op::Mark) || node.is(Op::Detach) || node.is(Op::Derivative); }

/// The greatest start that would fit, for a slice whose extents are constants.
int64_t last_start(const UOp& slice) {
  const auto [axis, step] = slice.as<Stride>();
  return slice[0].shape()[axis].bounds().max - (slice[2].bounds().max - 1) * step - 1;
}

}  // namespace

Snapshot::Snapshot(UOps outputs, Starts starts, bool has_labels)
    : outputs_(std::move(outputs)), starts_(starts), has_labels_(has_labels) {
  for (size_t i = 0; i < outputs_.size(); ++i) {  // NOLINT(modernize-loop-convert): the walk may add to them
    walk(UOp(outputs_[i]));
    roots_.push_back(*entry_of_.find(outputs_[i]));
  }
  words_.insert(words_.end(), roots_.begin(), roots_.end());
  words_.push_back(roots_.size());
}

/// A loop over batches or time steps moves a slice of its data. Slices of activations stay put, and are better
/// constant.
bool Snapshot::has_variable_start(const UOp& node) const {
  return starts_ == Starts::variable && node.is(Op::Slice) && node[0].is(Op::Value) && !cell_of(node[0]).tracked &&
         node.as<Stride>().step > 0 && !equals(node[2], 0) && last_start(node) > 0;
}

std::span<const UOp> Snapshot::listed_sources(const UOp& node) const {
  return std::span(node.sources()).first(has_variable_start(node) || is_transparent(node) ? 1 : node.sources().size());
}

void Snapshot::walk(const UOp& root) {
  struct Frame {
    const UOp& node;
    std::span<const UOp> waiting;
    bool seen_before;  // by an earlier computation, as is all below it
  };
  std::vector<Frame> stack;
  const auto enter = [&](const UOp& node, bool below_seen) {
    if (entry_of_.find(node) != nullptr) return;
    if (!is_lazy(node)) return stack.push_back({node, listed_sources(node), below_seen});
    const Cell& cell = cell_of(node);
    if (!below_seen && cell.generation >= oldest_generation && std::ranges::count(outputs_, node) == 0) {
      outputs_.push_back(node);
    }
    stack.push_back({node, {&cell.definition, 1}, below_seen || cell.generation > 0});
  };
  enter(root, false);
  while (!stack.empty()) {
    Frame& frame = stack.back();
    if (!frame.waiting.empty()) {
      enter(std::exchange(frame.waiting, frame.waiting.subspan(1)).front(), frame.seen_before);
      continue;
    }
    const UOp& node = frame.node;
    const size_t entry = is_lazy(node)          ? add_definition(cell_of(node))
                         : is_transparent(node) ? *entry_of_.find(node[0])
                                                : add(node);
    entry_of_.insert(node).first = entry;
    if (has_labels_ && node.is(Op::Value)) add_label(entry, cell_of(node).label());
    if (has_labels_ && node.is(Op::Mark) && node.as<Serial>().label) add_label(entry, *node.as<Serial>().label);
    stack.pop_back();
  }
}

size_t Snapshot::add_definition(Cell& cell) {
  const size_t entry = *entry_of_.find(cell.definition);
  int& age = entries_[entry].age;
  if (cell.generation == 0) {
    cell.generation = age + 1;
  } else {
    age = std::max(age, cell.generation);
  }
  return entry;
}

/// Labels are part of the key, as a plan reports under those that it was made with.
void Snapshot::add_label(size_t entry, Label label) {
  words_.insert(words_.end(), {entry, support::digest(label.operation + '\n' + label.module + '\n' + label.name).low});
  labels_.emplace_back(entry, std::move(label));
}

size_t Snapshot::add(const UOp& node) {
  Entry entry{node, sources_.size()};
  uint64_t detail = 0;
  if (!node.is(Op::Value)) {
    detail = hash_of(node->payload);
  } else if (const Cell& cell = cell_of(node); cell.number) {
    detail = 1;
    numbers_.push_back(node);
    arguments_.numbers.push_back(*cell.number);
  } else {
    inputs_.push_back(node);
    arguments_.inputs.push_back({cell.storage});
  }
  const std::span<const UOp> sources = listed_sources(node);
  words_.insert(words_.end(), {sources.size() << 16 | size_t(node.dtype()) << 8 | size_t(node.op()), detail});
  if (has_variable_start(node)) {
    words_.push_back(node[2]->hash);
    arguments_.symbols.push_back(node[1].bounds().min);
  }
  for (const UOp& source : sources) {
    sources_.push_back(*entry_of_.find(source));
    words_.push_back(sources_.back());
    entry.age = std::max(entry.age, entries_[sources_.back()].age);
  }
  entries_.push_back(std::move(entry));
  return entries_.size() - 1;
}

support::Digest Snapshot::key(const device::Device& device) const {
  support::Digest key = support::digest(words_.data(), words_.size() * sizeof(uint64_t));
  key.high ^= support::digest(device.name()).high;
  return key;
}

exec::Request Snapshot::request() const {
  exec::Request request;
  UOps built;
  int numbers = 0, symbols = 0;
  for (const auto& [node, first_source, age] : entries_) {
    UOps sources;
    for (size_t i = 0; i < listed_sources(node).size(); ++i) sources.push_back(built[sources_[first_source + i]]);
    if (has_variable_start(node)) {
      const Variable start{"start" + std::to_string(symbols), symbols, 0, last_start(node)};
      sources.insert(sources.end(), {make(Op::Symbol, {}, start), node[2]});
      ++symbols;
    }
    if (!node.is(Op::Value)) {
      built.push_back(node.with(std::move(sources)));
    } else if (cell_of(node).number) {
      built.push_back(make(Op::Number, node.type(), {}, Slot{numbers++}));
    } else {
      built.push_back(make(Op::Input, node.type(), sources, Slot{static_cast<int>(request.inputs.size())}));
      request.inputs.push_back(built.back());
    }
  }
  for (const size_t root : roots_) request.outputs.push_back(built[root]);
  for (const auto& [entry, label] : labels_) {
    Label& first = request.labels.try_emplace(built[entry], label).first->second;
    if (first.name.empty()) first.name = label.name;
  }
  if (has_labels_) exec::complete_labels(request);
  return request;
}

}  // namespace mind::detail

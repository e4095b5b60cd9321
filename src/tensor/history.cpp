#include "tensor/history.h"

#include "mind/error.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/rewrite.h"

namespace mind::detail {
namespace {

using namespace uop;

constexpr const char* was_assigned =
    "the loss was computed from a parameter that has since been assigned; compute the loss again";

std::shared_ptr<Cell> new_memento(const UOp& like, UOp recalled, const char* lost) {
  auto memento = new_cell(*cell_of(like).device);
  memento->recalled = std::move(recalled);
  memento->lost = lost;
  return memento;
}

UOp memento_of_parameter(const UOp& value) {
  Cell& cell = cell_of(value);
  std::shared_ptr<Cell> memento = cell.memento.lock();
  if (!memento) cell.memento = memento = new_memento(value, cell.superseded ? UOp() : value, was_assigned);
  return value_of(memento, value.dtype(), value.shape());
}

/// What a tracked Value that is no parameter stands for.
UOp opened(const UOp& node) {
  if (!node.is(Op::Value) || !cell_of(node).tracked || cell_of(node).parameter) return {};
  const Cell& cell = cell_of(node);
  const Serial tensor{cell.tensor, std::make_shared<Label>(cell.label())};
  return make(Op::Mark, {cell.definition ? cell.definition : cell.history}, tensor);
}

UOp remembered(const UOp& node) {
  if (!node.is(Op::Value)) return {};
  const Cell& cell = cell_of(node);
  if (cell.parameter) return memento_of_parameter(node);
  // As a leaf, a lazy mask would hold on to the parameter's value.
  if (!cell.tracked && cell.follows_parameter && cell.definition) return make(Op::Detach, {cell.definition});
  return opened(node);
}

}  // namespace

UOp opened_since(uint64_t start, const UOp& graph) {
  const auto lock = lock_cells();
  return rewrite(graph, [&](const UOp& node) {
    if (!node.is(Op::Value)) return UOp();
    const Cell& cell = cell_of(node);
    if (cell.serial < start || !cell.definition || cell.parameter) return UOp();
    return cell.tracked ? opened(node) : make(Op::Detach, {cell.definition});
  });
}

void record_histories(const UOps& values) {
  UOps tracked, definitions;
  for (const UOp& value : values) {
    const Cell& cell = cell_of(value);
    if (!cell.tracked || cell.parameter || !cell.definition) continue;
    tracked.push_back(value);
    definitions.push_back(cell.definition);
  }
  if (tracked.empty()) return;
  // Earlier histories are leaves here, so the cost is that of the part that was just computed.
  const UOp graphs = rewrite(tuple(definitions), remembered);
  for (size_t i = 0; i < tracked.size(); ++i) {
    const UOp& value = tracked[i];
    cell_of(value).history = value_of(new_memento(value, graphs[i], nullptr), value.dtype(), value.shape());
  }
}

UOp recall(const UOp& value) {
  return rewrite(value, [](const UOp& node) {
    if (!node.is(Op::Value)) return UOp();
    const Cell& cell = cell_of(node);
    if (cell.lost != nullptr && !cell.recalled) support::fail<Error>("grad: {}", cell.lost);
    return cell.recalled ? cell.recalled : opened(node);
  });
}

bool derives_from(const UOp& value, const UOp& parameter) {
  bool found = false;
  rewrite(value, [&](const UOp& node) {
    found |= node == parameter;
    if (node.is(Op::Value) && cell_of(node).original) return cell_of(node).original;
    return node.is(Op::Value) && cell_of(node).recalled ? cell_of(node).recalled : opened(node);
  });
  return found;
}

void supersede(Cell& parameter) {
  parameter.superseded = true;
  if (const auto memento = parameter.memento.lock()) memento->recalled = {};
}

void reinstate(const UOp& value) {
  cell_of(value).superseded = false;
  if (const auto memento = cell_of(value).memento.lock()) memento->recalled = value;
}

void record_transfer(const UOp& original, const UOp& copy) {
  Cell& cell = cell_of(copy);
  auto leaf = new_cell(*cell.device);
  leaf->storage = cell.storage;
  leaf->original = remembered(original);
  cell.tracked = true;
  cell.history = value_of(std::move(leaf), copy.dtype(), copy.shape());
}

}  // namespace mind::detail

// Sequences and optionals, which exist only while the graph is described.
#include <algorithm>
#include <array>

#include "mind/movement.h"
#include "onnx/frame.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

/// From 0 up. A place to insert at may be the end.
int64_t position_in_sequence(const Call& call, int input, bool may_be_end) {
  const int64_t length = std::ssize(call.value(0).items()), end = may_be_end ? length + 1 : length;
  const int64_t position = call.has(input) ? call.read_integer(input) : end - 1;
  if (position < -length || position >= end) {
    support::fail<IndexError>("position {} is out of range for a sequence of {}", position, length);
  }
  return position < 0 ? position + length : position;
}

Outputs insert_node(const Call& call) {
  std::vector<Value> items = call.value(0).items();
  items.insert(items.begin() + position_in_sequence(call, 2, true), call.value(1));
  return {Value(std::move(items))};
}

Outputs erase_node(const Call& call) {
  std::vector<Value> items = call.value(0).items();
  items.erase(items.begin() + position_in_sequence(call, 1, false));
  return {Value(std::move(items))};
}

Outputs item_node(const Call& call) { return {call.value(0).items()[position_in_sequence(call, 1, false)]}; }

Tensor join_node(const Call& call) {
  std::vector<Tensor> parts;
  for (const Value& item : call.value(0).items()) parts.push_back(item.tensor());
  if (parts.empty()) call.refuse("its sequence is empty");
  const int rank = parts[0].rank();
  return call.flag("new_axis") ? stack(parts, call.axis(rank + 1)) : concat(parts, call.axis(rank));
}

Outputs split_to_sequence_node(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(x.rank(), 0);
  std::vector<Tensor> parts;
  if (call.has(1) && call[1].rank() > 0) {
    parts = x.split(call.read_dims(1), axis);
  } else if (x.size(axis) != 0) {
    const int64_t size = call.has(1) ? checked_size(call, "split", call.read_integer(1)) : 1;
    counted_steps(call, x.size(axis) / size, 1);
    parts = call.has(1) || call.flag("keepdims", true) ? x.split(size, axis) : x.unbind(axis);
  }
  return {Value(std::vector<Value>(parts.begin(), parts.end()))};
}

/// An input that is a tensor goes whole to each step.
Outputs map_node(const Call& call) {
  const size_t length = call.value(0).items().size();
  const Graph& body = call.graph("body");
  std::vector<std::vector<Value>> lists(body.outputs.size());
  for (size_t step = 0; step < length; ++step) {
    std::vector<Value> inputs = call.values();
    for (Value& input : inputs) {
      if (input.is_sequence() && input.items().size() != length) call.refuse("its sequences differ in length");
      if (input.is_sequence()) input = Value(input.items()[step]);
    }
    Outputs outputs = call.frame().run(body, inputs, foreseen_at(step, length));
    for (size_t list = 0; Value & output : outputs) lists[list++].push_back(std::move(output));
  }
  return Outputs(lists.begin(), lists.end());
}

Outputs element_node(const Call& call) {
  if (!call.has(0)) call.refuse("its optional is empty");
  return {call.value(0)};
}

constexpr auto sequence_table = std::to_array<Operator>({
    {"ConcatFromSequence", join_node},
    {"Optional", [](const Call& call) { return Outputs{call.value(0)}; }},
    {"OptionalGetElement", element_node},
    {"OptionalHasElement", [](const Call& call) { return Outputs{Value(Known{{call.has(0)}, true, bool_})}; }},
    {"SequenceAt", item_node},
    {"SequenceConstruct", [](const Call& call) { return Outputs{Value(call.values())}; }},
    {"SequenceEmpty", [](const Call&) { return Outputs{Value(std::vector<Value>())}; }},
    {"SequenceErase", erase_node},
    {"SequenceInsert", insert_node},
    {"SequenceLength", [](const Call& call) { return Outputs{Value(Known{{call.value(0).items().size()}, true})}; }},
    {"SequenceMap", map_node},
    {"SplitToSequence", split_to_sequence_node},
});

}  // namespace

Operators sequence_operators() { return sequence_table; }

}  // namespace mind::onnx

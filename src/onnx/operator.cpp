#include "onnx/operator.h"

#include <algorithm>

#include "mind/grad.h"
#include "onnx/frame.h"
#include "onnx/types.h"

namespace mind::onnx {

const Value& Call::value(int input) const { return frame_->value(id_of(input)); }

bool Call::is_fixed(int input) const { return frame_->is_initializer(id_of(input)) && !is_param((*this)[input]); }

Tensor Call::operator[](int input) const {
  if (!has(input)) refuse("it lacks input {}", input);
  return value(input).tensor();
}

std::vector<Tensor> Call::tensors() const {
  std::vector<Tensor> all{(*this)[0]};
  for (int input = 1; input < input_count(); ++input) all.push_back((*this)[input]);
  return all;
}

std::vector<Value> Call::values(int first) const {
  std::vector<Value> all;
  for (int input = first; input < input_count(); ++input) all.push_back(value(input));
  return all;
}

std::vector<Dim> Call::read_dims(int input) const {
  if (const Known* known = value(input).known()) return known->items;
  const std::vector<int64_t> elements = frame_->read<int64_t>((*this)[input], id_of(input));
  return {elements.begin(), elements.end()};
}

std::vector<int64_t> Call::read_integers(int input) const {
  const std::vector<Dim> dims = read_dims(input);
  std::vector<int64_t> elements(dims.size());
  std::ranges::transform(dims, elements.begin(), &Dim::value);
  return elements;
}

int64_t Call::read_integer(int input) const {
  const std::vector<int64_t> elements = read_integers(input);
  if (elements.size() != 1) refuse("input {} must have one element, not {}", input, elements.size());
  return elements[0];
}

std::vector<double> Call::read_reals(int input) const {
  const Constant* constant = value(input).constant();
  return frame_->read<double>(constant != nullptr ? constant->tensor() : (*this)[input], id_of(input));
}

Tensor Call::computed(int input) const {
  Tensor tensor = (*this)[input];
  frame_->compute_with_live_values(tensor);
  return tensor;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  return attribute(name, otherwise);
}

double Call::real(std::string_view name, std::optional<double> otherwise) const { return attribute(name, otherwise); }

std::string Call::text(std::string_view name, std::optional<std::string> otherwise) const {
  return attribute(name, std::move(otherwise));
}

std::vector<int64_t> Call::integers(std::string_view name, std::vector<int64_t> otherwise) const {
  return attribute(name, std::optional(std::move(otherwise)));
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) const {
  return otherwise && integer(name, 0) == 0 ? *otherwise : checked_dtype(integer(name));
}

const Graph& Call::graph(std::string_view name) const { return *attribute<std::shared_ptr<const Graph>>(name); }

int Call::checked_axis(int64_t axis, int rank) const {
  if (axis < -rank || axis >= rank) support::fail<ShapeError>("there is no axis {} among {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int64_t> Call::integers_or_input(std::string_view name, int input) const {
  return has(input) ? read_integers(input) : integers(name);
}

std::optional<Call> Call::source(int input, std::string_view type) const {
  const Node* node = frame_->producer(id_of(input));
  while (node != nullptr && node->type == "Identity") node = frame_->producer(node->inputs[0]);
  return node != nullptr && node->type == type ? std::optional(Call(*node, *frame_)) : std::nullopt;
}

Outputs Operator::operator()(const Call& call) const {
  if (const auto* unary = std::get_if<Unary>(&function_)) return {(*unary)(call[0])};
  if (const auto* single = std::get_if<Single>(&function_)) return {(*single)(call)};
  return std::get<General>(function_)(call);
}

}  // namespace mind::onnx

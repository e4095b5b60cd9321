#include "onnx/value.h"

#include <algorithm>

#include "mind/elementwise.h"
#include "mind/error.h"
#include "mind/movement.h"

namespace mind::onnx {
namespace {

Tensor tensor_of_known(const Known& known) {
  const Shape shape = known.is_scalar ? Shape{} : Shape{known.items.size()};
  if (known.items.size() != 1 && std::ranges::none_of(known.items, &Dim::is_symbolic)) {
    std::vector<int64_t> values(known.items.size());
    std::ranges::transform(known.items, values.begin(), &Dim::value);
    return mind::tensor(values, shape).cast(known.dtype);
  }
  std::vector<Tensor> elements(known.items.size());
  std::ranges::transform(known.items, elements.begin(), [](const Dim& item) { return zeros({1}, i64) + item; });
  return concat(elements).reshape(shape).cast(known.dtype);
}

}  // namespace

Value::Value(Known known) : known_(std::make_shared<Known>(std::move(known))) {}

Value::Value(Constant constant, Tensor weight) : tensor_(std::move(weight)) {
  if (constant.shape.size() <= 1 && (constant.dtype == i64 || constant.dtype == i32 || constant.dtype == bool_)) {
    Known known{{}, constant.shape.empty(), constant.dtype};
    for (int64_t i = 0; i < constant.size(); ++i)
      known.items.emplace_back(constant.element(i).value_or(0).as<int64_t>());
    known_ = std::make_shared<Known>(std::move(known));
  }
  constant_ = std::make_shared<Constant>(std::move(constant));
}

Value::Value(std::vector<Value> items) {
  if (!std::ranges::all_of(items, &Value::is_tensor)) throw FormatError("a sequence can only hold tensors");
  items_ = std::make_shared<std::vector<Value>>(std::move(items));
}

Tensor Value::tensor() const {
  if (tensor_.defined()) return tensor_;
  if (constant_) return constant_->tensor();
  if (known_) return tensor_of_known(*known_);
  throw FormatError(is_sequence() ? "it needs a tensor, and got a sequence" : "it needs a tensor, and got nothing");
}

const std::vector<Value>& Value::items() const {
  if (!items_) throw FormatError("it needs a sequence");
  return *items_;
}

std::optional<double> Value::number() const {
  if (!is_on_host()) return std::nullopt;
  if (known_ && known_->items.size() == 1 && !known_->items[0].is_symbolic()) return known_->items[0].value();
  if (!constant_ || constant_->size() != 1) return std::nullopt;
  const std::optional<Scalar> element = constant_->element(0);
  return element ? element->as<double>() : constant_->tensor().item<double>();
}

}  // namespace mind::onnx

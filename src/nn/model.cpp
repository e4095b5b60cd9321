#include "mind/model.h"

#include <algorithm>
#include <unordered_set>

#include "mind/grad.h"
#include "nn/check.h"

namespace mind::nn {
namespace {

using detail::address_of;
using detail::Replacement;

/// Each tensor for which `wanted` holds, once.
template <class Predicate>
std::vector<NamedTensor> distinct(const ModelView& model, Predicate wanted) {
  std::vector<NamedTensor> found;
  std::unordered_set<const void*> seen;
  for (const NamedTensor& named : model.tensors()) {
    if (wanted(named.tensor) && seen.insert(address_of(named.tensor)).second) found.push_back(named);
  }
  return found;
}

IncompatibleKeys compare(const ModelView& model, const StateDict& own, const StateDict& state) {
  IncompatibleKeys keys;
  std::unordered_set<const void*> offered;
  for (const auto& [name, value] : state) {
    const auto target = own.find(name);
    if (target == own.end()) {
      keys.unexpected_keys.push_back(name);
      continue;
    }
    offered.insert(address_of(target->second));
    if (!value.defined() || value.shape() != target->second.shape()) keys.mismatched_keys.push_back(name);
  }
  for (const auto& [name, tensor] : model.tensors()) {
    // PyTorch excuses this one too, as many published batch norms are older than it.
    const bool optional = name.ends_with("num_batches_tracked");
    if (!optional && !offered.contains(address_of(tensor))) keys.missing_keys.push_back(name);
  }
  return keys;
}

void require_compatible(const IncompatibleKeys& keys, const StateDict& own, const StateDict& state) {
  std::vector<std::string> misshapen;
  for (const std::string& name : keys.mismatched_keys) {
    const Tensor& value = state.at(name);
    misshapen.push_back(support::text("{} is {}, but {} in the model", name,
                                      value.defined() ? printed(value.shape()) : "undefined",
                                      printed(own.at(name).shape())));
  }
  const auto section = [](const char* title, const std::vector<std::string>& items, const char* separator) {
    return items.empty() ? "" : support::text("\n  {} {}: {}", items.size(), title, support::join(items, separator));
  };
  const std::string report = section("missing", keys.missing_keys, ", ") +
                             section("unexpected", keys.unexpected_keys, ", ") + section("misshapen", misshapen, "; ");
  if (!report.empty()) throw FormatError("load_state_dict: the tensors don't fit the model" + report);
}

}  // namespace

std::string_view Visitor::take_name(std::string_view& names) {
  names.remove_prefix(std::min(names.find_first_not_of(", "), names.size()));
  const std::string_view name = names.substr(0, names.find_first_of(", "));
  names.remove_prefix(name.size());
  return name;
}

size_t Visitor::enter(std::string_view name) {
  const size_t outer = path_.size();
  if (outer > 0 && !name.empty()) path_ += '.';
  path_ += name;
  return outer;
}

void Visitor::add(const Tensor& tensor) {
  if (tensor.defined()) tensors_.push_back({path_, tensor});
}

std::vector<NamedTensor> ModelView::checked(std::vector<NamedTensor> tensors) {
  std::unordered_set<std::string_view> names;
  for (const NamedTensor& named : tensors) {
    if (!names.insert(named.name).second) fail<Error>("the model lists two tensors as '{}'", named.name);
    detail::name_weight(named.tensor, named.name);
  }
  return tensors;
}

std::vector<NamedTensor> named_parameters(const ModelView& model) { return distinct(model, is_param); }

std::vector<NamedTensor> named_buffers(const ModelView& model) {
  return distinct(model, [](const Tensor& tensor) { return !is_param(tensor); });
}

std::vector<Tensor> parameters(const ModelView& model) {
  std::vector<Tensor> found;
  for (const NamedTensor& named : named_parameters(model)) found.push_back(named.tensor);
  return found;
}

StateDict state_dict(const ModelView& model) {
  StateDict state;
  for (const auto& [name, tensor] : model.tensors()) state.emplace(name, tensor);
  return state;
}

IncompatibleKeys load_state_dict(const ModelView& model, const StateDict& state, const LoadOptions& options) {
  const StateDict own = state_dict(model);
  IncompatibleKeys keys = compare(model, own, state);
  if (options.strict) require_compatible(keys, own, state);
  std::vector<Replacement> replacements;
  std::unordered_set<const void*> loaded;
  for (const auto& [name, target] : model.tensors()) {
    const auto value = state.find(name);
    if (value == state.end() || std::ranges::binary_search(keys.mismatched_keys, name)) continue;
    if (!loaded.insert(address_of(target)).second) continue;
    const DType dtype = (options.keep_dtype ? value->second : target).dtype();
    replacements.push_back({target, value->second, dtype, target.device()});
  }
  detail::replace_values("load_state_dict", replacements, false);  // now, as the values may be borrowed memory
  return keys;
}

void to(const ModelView& model, Device device) {
  std::vector<Replacement> replacements;
  for (const auto& [name, tensor] : distinct(model, [&](const Tensor& x) { return x.device() != device; })) {
    replacements.push_back({tensor, tensor, tensor.dtype(), device});
  }
  detail::replace_values("to", replacements);
}

void to(const ModelView& model, DType dtype) {
  if (!is_floating(dtype)) fail<DTypeError>("to: a model converts to floats, not to {}", printed(dtype));
  const auto changes = [&](const Tensor& x) { return is_floating(x.dtype()) && x.dtype() != dtype; };
  std::vector<Replacement> replacements;
  for (const auto& [name, tensor] : distinct(model, changes)) {
    replacements.push_back({tensor, tensor, dtype, tensor.device()});
  }
  detail::replace_values("to", replacements);
}

void freeze(const ModelView& model) {
  for (const Tensor& parameter : parameters(model)) set_requires_grad(parameter, false);
}

void unfreeze(const ModelView& model) {
  for (const Tensor& parameter : parameters(model)) set_requires_grad(parameter, true);
}

}  // namespace mind::nn

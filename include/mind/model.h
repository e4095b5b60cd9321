// Models. A model is a plain struct that lists its members, whose tensors then have PyTorch's names:
//
//   struct Network {
//     nn::Linear hidden{784, 128}, output{128, 10};
//     MIND_MEMBERS(hidden, output);   // hidden.weight, hidden.bias, output.weight, output.bias
//   };
//
// Tensors are handles, so a copy of a model shares them, and all of this works on a const model.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "mind/tensor.h"

/// Lists members under their own names. To rename one, write the function that this stands for:
/// `void visit(nn::Visitor& visitor) const { visitor("fc", hidden); visitor("head", output); }`
#define MIND_MEMBERS(...)                                                                                  \
  void visit(::mind::nn::Visitor& mind_visitor) const { mind_visitor.members(#__VA_ARGS__, __VA_ARGS__); } \
  static_assert(true)

namespace mind::nn {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

using StateDict = std::map<std::string, Tensor>;

/// Collects the tensors of a model.
class Visitor {
 public:
  /// A member is a tensor, a model, or a range, map, optional or pointer of members. Those that are undefined or empty
  /// are skipped. An empty name adds no level.
  template <class Member>
  void operator()(std::string_view name, const Member& member) {
    const size_t outer = enter(name);
    if constexpr (std::is_convertible_v<const Member&, const Tensor&>) {
      add(member);
    } else if constexpr (requires { member.visit(*this); }) {
      member.visit(*this);
    } else if constexpr (requires { std::string_view(std::begin(member)->first); }) {
      for (const auto& [key, item] : member) (*this)(key, item);
    } else if constexpr (requires { std::begin(member); }) {
      size_t position = 0;
      for (const auto& item : member) (*this)(std::to_string(position++), item);
    } else if constexpr (requires { member ? &*member : nullptr; }) {
      if (member) (*this)("", *member);
    } else {
      static_assert(sizeof(Member) == 0,
                    "a model lists its tensors and models with MIND_MEMBERS, or in `void visit(nn::Visitor&) const`");
    }
    path_.resize(outer);
  }

  /// Commas separate the names.
  template <class... Members>
  void members(std::string_view names, const Members&... all) {
    ((*this)(take_name(names), all), ...);
  }

 private:
  friend class ModelView;
  Visitor() = default;
  static std::string_view take_name(std::string_view& names);
  /// Returns the length that the path had.
  size_t enter(std::string_view name);
  void add(const Tensor& tensor);

  std::string path_;
  std::vector<NamedTensor> tensors_;
};

/// What any model converts to, as does anything else that may be a member.
class ModelView {
 public:
  template <class Model>
  ModelView(const Model& model) {
    Visitor visitor;
    visitor("", model);
    tensors_ = checked(std::move(visitor.tensors_));
  }

  /// In the order of listing. A tied tensor is here under each of its names.
  const std::vector<NamedTensor>& tensors() const { return tensors_; }

 private:
  static std::vector<NamedTensor> checked(std::vector<NamedTensor> tensors);
  std::vector<NamedTensor> tensors_;
};

// In the order of listing, frozen ones too. A tied tensor appears once, under its first name.
[[nodiscard]] std::vector<Tensor> parameters(const ModelView& model);
[[nodiscard]] std::vector<NamedTensor> named_parameters(const ModelView& model);
/// The tensors that are no parameters.
[[nodiscard]] std::vector<NamedTensor> named_buffers(const ModelView& model);
/// Parameters and buffers, under all of their names. They are the model's own tensors, so they see later assignments.
[[nodiscard]] StateDict state_dict(const ModelView& model);

struct LoadOptions {
  /// False loads what fits, and returns the names of the rest.
  bool strict = true;
  /// The model's tensors take the dtypes of those that are loaded.
  bool keep_dtype = false;
};

struct IncompatibleKeys {
  std::vector<std::string> missing_keys, unexpected_keys, mismatched_keys;
};

// These keep each tensor's identity, so ties hold, and optimisers and traced functions see the change.

/// Converts to the dtypes and devices of the model's tensors, and shares memory where there is nothing to convert. One
/// name is enough for a tied tensor. A FormatError lists all that doesn't fit. If it throws, nothing has changed.
IncompatibleKeys load_state_dict(const ModelView& model, const StateDict& state, const LoadOptions& options = {});
void to(const ModelView& model, Device device);
/// Converts the floating tensors.
void to(const ModelView& model, DType dtype);
void freeze(const ModelView& model);
void unfreeze(const ModelView& model);

}  // namespace mind::nn

namespace mind::detail {

/// The same for handles that name the same tensor.
const void* address_of(const Tensor& tensor);

/// For profiles. The longest name stays, which is that in the outermost model.
void name_weight(const Tensor& tensor, const std::string& name);

/// Throws TraceError while tracing.
void require_outside_jit(const char* operation);

struct Replacement {
  Tensor target, value;
  DType dtype;
  Device device;
};
/// Gives all targets their values, converted, or throws and changes none. Unlike `assign` it may change a dtype or a
/// device, copies nothing that it need not, and never computes an initial value that it replaces.
void replace_values(const char* operation, const std::vector<Replacement>& replacements, bool lazily = true);

}  // namespace mind::detail

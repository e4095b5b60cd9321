// What the opaque handles are. Each shares the runtime that made it, and enters it for the length of a call.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mind/mind_c.h"
#include "mind/program.h"
#include "mind/runtime.h"

namespace mind::c {

/// A mind_tensor_spec, and all that it points to.
class Description {
 public:
  explicit Description(TensorSpec spec);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const mind_tensor_spec* view() const { return &view_; }

 private:
  TensorSpec spec_;
  std::vector<int64_t> shape_;
  std::vector<const char*> axis_names_;
  mind_tensor_spec view_;
};

}  // namespace mind::c

struct mind_runtime {
  /// Null for the default.
  std::shared_ptr<mind::Runtime> shared;

  static mind_runtime of(const mind_runtime* given) { return given != nullptr ? *given : mind_runtime{}; }
  [[nodiscard]] mind::Runtime::Scope enter() const { return (shared ? *shared : mind::Runtime::current()).enter(); }
};

struct mind_tensor {
  mind_tensor(mind_runtime maker, mind::Tensor value);

  mind_runtime runtime;
  mind::Tensor tensor;
  std::shared_ptr<const mind::c::Description> description;
};

struct mind_tensor_map {
  mind_tensor_map() = default;
  mind_tensor_map(const mind_runtime& runtime, const std::map<std::string, mind::Tensor>& tensors);
  std::map<std::string, mind::Tensor> tensors() const;

  std::map<std::string, mind_tensor> entries;
};

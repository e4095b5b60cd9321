#include "tensor/naming.h"

#include "mind/model.h"
#include "mind/profile.h"
#include "tensor/access.h"
#include "tensor/thread_state.h"

namespace mind {

NameScope::NameScope(std::string_view name) : outer_(detail::thread_state().scope) {
  if (name.empty()) return;
  detail::thread_state().scope = std::make_shared<std::string>((outer_ ? *outer_ + "/" : "").append(name));
}

NameScope::~NameScope() { detail::thread_state().scope = std::move(outer_); }

namespace detail {

void name_weight(const Tensor& tensor, const std::string& name) {
  const auto lock = lock_cells();
  std::shared_ptr<const Naming>& naming = cell_of(Access::state(tensor)->value).naming;
  if (name.size() <= (naming ? naming->name.size() : 0)) return;
  naming = std::make_shared<Naming>(Naming{name, name.substr(0, name.rfind('.'))});
}

void name_in_trace(const Tensor& tensor, const std::string& name) {
  if (!tensor.defined() || Access::state(tensor)->trace != current_trace_id()) return;
  const auto lock = lock_cells();
  std::shared_ptr<const Naming>& naming = cell_of(Access::state(tensor)->value).naming;
  if (!naming) naming = std::make_shared<Naming>(Naming{name, ""});
}

}  // namespace detail
}  // namespace mind

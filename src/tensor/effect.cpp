#include "tensor/effect.h"

#include <map>
#include <mutex>

#include "tensor/check.h"
#include "tensor/faults.h"
#include "tensor/realize.h"
#include "uop/build.h"

namespace mind::detail {
namespace {

Tensor effect_word(device::Device& device) {
  static auto& words = *new std::map<const device::Device*, Tensor>;
  static auto& mutex = *new std::mutex;
  const std::lock_guard lock(mutex);
  Tensor& word = words[&device];
  if (!word.defined()) word = Access::tensor(std::make_shared<TensorState>(TensorState{lasting_word(device)}));
  return word;
}

}  // namespace

std::vector<Tensor> add_effect(const support::Effect& effect, const Device& device,
                               const std::vector<EffectArgument>& arguments) {
  using Passing = uop::Routine::Passing;
  if (thread_state().rehearsing && current_trace_id() == 0)
    fail<TraceError>("{}: within cond it needs jit", effect.name);
  const Tensor word = effect_word(Access::opened(device));
  uop::Routine routine{effect.name, "", 0, {Passing::written}, reinterpret_cast<uintptr_t>(&effect)};
  // The word comes first, so that the scheduler reaches each effect before the work that only later ones need.
  UOps sources{uop::tuple(UOps(7, uop::index(1))), graph_of(word)};
  for (const auto& [number, tensor, is_changed] : arguments) {
    routine.passing.push_back(!tensor.defined() ? Passing::value : is_changed ? Passing::written : Passing::read);
    sources.push_back(tensor.defined() ? graph_of(tensor.detach()) : uop::cast(Access::extent(number), i64));
  }
  const UOp call = uop::make(uop::Op::Foreign, sources, routine);
  std::vector<Tensor> results;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].is_changed) results.push_back(result(effect.name, uop::get(call, i + 1)));
  }
  rebind(word, uop::get(call, 0));
  return results;
}

}  // namespace mind::detail

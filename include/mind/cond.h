// Control flow that depends on a tensor.
#pragma once

#include <functional>
#include <type_traits>

#include "mind/jit.h"
#include "mind/tensor.h"

namespace mind {
namespace detail {

Flat choose(const Tensor& predicate, const std::function<Flat()>& then, const std::function<Flat()>& otherwise);

template <class Result, class F>
std::function<Flat()> flattened(F& branch) {
  return [&branch] {
    Flat flat;
    if constexpr (std::is_void_v<Result>) {
      branch();
    } else {
      Codec<Result>::write(branch(), flat);
    }
    return flat;
  };
}

}  // namespace detail

/// What `then` returns if the bool `predicate` is true, else what `otherwise` does: nothing, a tensor, or a tuple or
/// vector of them, alike in shapes and dtypes. Both are called, to describe their work, but only one's kernels run,
/// forward or backward, and only its assignments and index errors take effect.
template <class Then, class Otherwise>
auto cond(const Tensor& predicate, Then&& then, Otherwise&& otherwise) {
  using Result = std::common_type_t<std::invoke_result_t<Then&>, std::invoke_result_t<Otherwise&>>;
  [[maybe_unused]] detail::Flat results =
      detail::choose(predicate, detail::flattened<Result>(then), detail::flattened<Result>(otherwise));
  if constexpr (!std::is_void_v<Result>) return detail::Codec<Result>::read(results);
}

/// For assignments that are made only if `predicate` is true.
template <class Then>
  requires std::is_void_v<std::invoke_result_t<Then&>>
void cond(const Tensor& predicate, Then&& then) {
  cond(predicate, then, [] {});
}

}  // namespace mind

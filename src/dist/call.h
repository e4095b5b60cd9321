// A collective as a running plan sees it, and how that is written in an effect's slots.
#pragma once

#include <string>
#include <vector>

#include "mind/dist.h"
#include "mind/memory.h"
#include "tensor/effect.h"

namespace mind::dist {

/// The last two are the library's own.
enum class Kind : uint8_t { all_reduce, broadcast, all_gather, reduce_scatter, barrier, nccl_setup, exit };

/// All that is the same in every run.
struct Request {
  Kind kind;
  Combine combine = Combine::sum;
  int root = 0;
  /// For the half that finishes: how many others have begun since it did.
  int age = 0;
};

struct Part {
  std::byte* data;
  DType dtype;
  std::vector<int64_t> shape;

  size_t elements() const;
  size_t bytes() const { return elements() * element_size(dtype); }
};

struct Call : Request {
  std::vector<Part> parts = {};
  /// The ranks then only compare their calls, and leave the data to NCCL.
  bool is_on_gpu = false;

  /// `all_reduce (sum) of f32[2, 3]`. Ranks agree if this does.
  std::string description() const;
};

std::vector<detail::EffectArgument> arguments_for(const Request& request, const std::vector<Tensor>& read,
                                                  const std::vector<Tensor>& changed);
/// Its parts are those that are read, and then those that are changed.
Call call_in(support::Effect::Slots slots);

}  // namespace mind::dist

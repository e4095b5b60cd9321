// What data-parallel training needs besides the collectives.
#include <algorithm>

#include "mind/dist.h"
#include "mind/io.h"
#include "mind/random.h"
#include "mind/reductions.h"
#include "support/format.h"

namespace mind::dist {
namespace {

/// u64[ranks, 2]: each one's seed and draws.
constexpr const char* random_part = "random_of_ranks";

}  // namespace

nn::Shard shard() { return {rank(), world_size()}; }

std::vector<Tensor> average(const std::vector<Tensor>& gradients) { return all_reduce(gradients, Combine::mean); }

void save_checkpoint(const nn::Checkpoint& checkpoint, const std::filesystem::path& path) {
  detail::require_outside_jit("dist::save_checkpoint");
  const RandomState own = get_rng_state();
  const Tensor states = all_gather(tensor(std::vector{own.seed, own.draws}, {2}).to("cpu"));
  std::exception_ptr failure;
  try {
    if (rank() == 0) checkpoint.with({random_part, states}).save(path);
  } catch (const Error&) {
    failure = std::current_exception();
  }
  const bool has_failed = broadcast(tensor(failure != nullptr).to("cpu")).item<bool>();
  if (failure) std::rethrow_exception(failure);
  if (has_failed) support::fail<Error>("rank 0 could not write {}", path.native());
}

bool resume(const nn::Checkpoint& checkpoint, const std::filesystem::path& path) {
  detail::require_outside_jit("dist::resume");
  const std::vector<bool> found = all_gather(tensor(exists(path)).to("cpu")).to_vector<bool>();
  const auto blind = std::ranges::find(found, false);
  if (std::ranges::count(found, true) == 0) return false;
  if (blind != found.end())
    support::fail<Error>("rank {} cannot see {}, which others can", blind - found.begin(), path.native());
  checkpoint.load(path);
  // With another number of ranks, each goes on from the state of rank 0.
  const Tensor states = load_safetensors(path)[random_part];
  if (states.defined() && states.dtype() == u64 && states.shape() == Shape{world_size(), 2}) {
    const std::vector<uint64_t> own = states[rank()].to_vector<uint64_t>();
    set_rng_state({own[0], own[1]});
  }
  return true;
}

}  // namespace mind::dist

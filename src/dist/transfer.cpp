#include "dist/transfer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "support/float_scope.h"
#include "support/format.h"
#include "support/hash.h"

namespace mind::dist {
namespace {

constexpr size_t blocks_of_a_description = 128;

size_t divided_up(size_t count, size_t divisor) { return (count + divisor - 1) / divisor; }

template <class T, class Operation>
void fold(std::span<const Block> shares, std::span<Block> result, Operation operation) {
  using Lanes = std::array<T, sizeof(Block) / sizeof(T)>;
  for (size_t block = 0; block < result.size(); ++block) {
    auto total = std::bit_cast<Lanes>(shares[block]);
    for (size_t next = block + result.size(); next < shares.size(); next += result.size()) {
      std::ranges::transform(total, std::bit_cast<Lanes>(shares[next]), total.begin(), operation);
    }
    result[block] = std::bit_cast<Block>(total);
  }
}

/// Integers wrap round, as in the kernels. Floats that are to be compared come as integers.
template <class T, class Wrapping = T>
void fold_by(Combine combine, std::span<const Block> shares, std::span<Block> result) {
  switch (combine) {
    case Combine::product: return fold<Wrapping>(shares, result, std::multiplies());
    case Combine::max: return fold<T>(shares, result, std::ranges::max);
    case Combine::min: return fold<T>(shares, result, std::ranges::min);
    default: return fold<Wrapping>(shares, result, std::plus());
  }
}

void combine_shares(const Call& call, std::span<const Block> shares, std::span<Block> result) {
  const support::StrictFloatScope strict;
  switch (call.parts[0].dtype) {
    case f32: return fold_by<float>(call.combine, shares, result);
    case f64: return fold_by<double>(call.combine, shares, result);
    case i32: return fold_by<int32_t, uint32_t>(call.combine, shares, result);
    case u32: return fold_by<uint32_t>(call.combine, shares, result);
    case i64: return fold_by<int64_t, uint64_t>(call.combine, shares, result);
    default: return fold_by<uint64_t>(call.combine, shares, result);
  }
}

}  // namespace

Transfer::Transfer(Call call, Network& network, std::vector<Block> memory)
    : call_(std::move(call)), network_(network), memory_(std::move(memory)) {
  if (call_.is_on_gpu) return;
  size_t bytes = 0;
  for (const Part& part : call_.parts) bytes += part.bytes();
  const size_t share_bytes = call_.kind == Kind::all_gather ? bytes : divided_up(bytes, network.size);
  const bool reduces = call_.kind == Kind::all_reduce || call_.kind == Kind::reduce_scatter;
  share_ = divided_up(share_bytes, sizeof(Block));
  memory_.resize(std::max(memory_.size(), share_ * network.size * (reduces ? 2 : 1)));
  if (call_.kind == Kind::reduce_scatter) {
    for (int rank = 0; rank < network.size; ++rank)
      std::copy_n(call_.parts[0].data + rank * share_bytes, share_bytes, share(rank));
    return;
  }
  std::byte* place = share(call_.kind == Kind::all_gather ? network.rank : 0);
  for (const Part& part : call_.parts) place = std::copy_n(part.data, part.bytes(), place);
}

bool Transfer::advance() {
  while (stage_ != Stage::complete && (stage_ == Stage::unstarted || network_.is_done())) stage_ = begin_next_stage();
  return stage_ == Stage::complete;
}

Transfer::Stage Transfer::begin_next_stage() {
  switch (stage_) {
    case Stage::unstarted: {
      start_ = std::chrono::steady_clock::now();
      const support::Digest digest = support::digest(call_.description());
      gather_notes({reinterpret_cast<const char*>(&digest), sizeof digest}, 1);
      return Stage::comparing;
    }
    case Stage::comparing:
      if (first_dissenter() == 0) return begin_to_move_data();
      gather_notes(call_.description(), blocks_of_a_description);
      return Stage::explaining;
    case Stage::explaining: {
      const int other = first_dissenter();
      if (other == 0) support::fail<Error>("the ranks disagree about the last tensors of {}...", note_of(0));
      support::fail<Error>("the ranks disagree: rank 0 is at {}, but rank {} is at {}", note_of(0).c_str(), other,
                           note_of(other).c_str());
    }
    case Stage::scattering:
      combine_shares(call_, shares(1), shares().subspan(network_.rank * share_, share_));
      if (call_.kind == Kind::reduce_scatter) return Stage::complete;
      network_.all_gather(shares());
      return Stage::gathering;
    default: return Stage::complete;
  }
}

Transfer::Stage Transfer::begin_to_move_data() {
  if (share_ == 0) return Stage::complete;
  if (call_.kind == Kind::all_reduce || call_.kind == Kind::reduce_scatter) {
    network_.all_to_all(shares(), shares(1));
    return Stage::scattering;
  }
  call_.kind == Kind::all_gather ? network_.all_gather(shares()) : network_.broadcast(shares(), call_.root);
  return Stage::gathering;
}

void Transfer::gather_notes(std::string_view own, size_t blocks) {
  notes_.assign(blocks * network_.size, {});
  own.copy(reinterpret_cast<char*>(&notes_[blocks * network_.rank]), blocks * sizeof(Block));
  network_.all_gather(notes_);
}

std::string Transfer::note_of(int rank) const {
  const size_t blocks = notes_.size() / network_.size;
  return {reinterpret_cast<const char*>(&notes_[blocks * rank]), blocks * sizeof(Block)};
}

int Transfer::first_dissenter() const {
  for (int rank = 1; rank < network_.size; ++rank) {
    if (note_of(rank) != note_of(0)) return rank;
  }
  return 0;
}

std::vector<Block> Transfer::deliver(const std::vector<Part>& results) {
  if (call_.kind == Kind::all_gather) {
    const size_t bytes = call_.parts[0].bytes();
    for (int rank = 0; rank < network_.size; ++rank) std::copy_n(share(rank), bytes, results[0].data + rank * bytes);
  } else {
    const std::byte* place = share(call_.kind == Kind::reduce_scatter ? network_.rank : 0);
    for (const Part& part : results) std::copy_n(std::exchange(place, place + part.bytes()), part.bytes(), part.data);
  }
  return std::move(memory_);
}

}  // namespace mind::dist

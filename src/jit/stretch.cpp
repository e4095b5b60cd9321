#include "jit/stretch.h"

#include <algorithm>
#include <mutex>

#include "mind/error.h"

namespace mind::exec {

Stretch::Stretch(device::Device& device, std::vector<Member> members)
    : device_(device), members_(std::move(members)), offsets_{0} {
  for (const Member& member : members_) offsets_.push_back(offsets_.back() + 1 + member.slot_count);
  wanted_.resize(offsets_.back());
  busy_.reserve(members_.size());
  busy_before_.reserve(members_.size());
}

std::optional<size_t> Stretch::launch(const Fill& fill, device::Channel* channel) {
  const std::unique_lock lock(turn_, std::try_to_lock);
  if (!lock) return {};
  busy_before_.swap(busy_);
  busy_.clear();
  for (size_t member = 0; member < members_.size(); ++member) {
    const std::span<uint64_t> words = words_of(wanted_, member);
    words[0] = fill(member, words.subspan(1));
    if (words[0] > 0) busy_.push_back(member);
  }
  streak_ = busy_ == busy_before_ ? streak_ + 1 : 1;
  if (is_worth_recording()) record();
  if (!graph_ || busy_ != nodes_) return {};
  if (!update()) {
    graph_ = nullptr;
    streak_ = 0;
    return {};
  }
  graph_->launch(channel);
  if (++replays_ == replays_that_pay) patience_ = least_patience;
  return nodes_.size();
}

std::span<uint64_t> Stretch::words_of(Words& words, size_t member) const {
  return std::span(words).subspan(offsets_[member], offsets_[member + 1] - offsets_[member]);
}

device::Launch Stretch::wanted_launch(size_t member) {
  const std::span<const uint64_t> words = words_of(wanted_, member);
  return {words.subspan(1), static_cast<int64_t>(words[0])};
}

bool Stretch::is_worth_recording() {
  return !is_frozen_ && busy_.size() > 1 && streak_ >= patience_ && !(graph_ && busy_ == nodes_);
}

void Stretch::record() {
  patience_ *= 2;  // so that a caller who keeps changing the graph's shape spends less and less on recording it
  std::vector<const Footprint*> footprints;
  for (const size_t member : busy_) footprints.push_back(&members_[member].footprint);
  std::vector<device::LaunchNode> nodes;
  for (std::vector<size_t>& predecessors : find_predecessors(footprints)) {
    const size_t member = busy_[nodes.size()];
    nodes.push_back({members_[member].kernel, wanted_launch(member), std::move(predecessors)});
  }
  graph_ = nullptr;
  replays_ = 0;
  nodes_ = busy_;
  recorded_ = wanted_;
  try {
    graph_ = device_.record(nodes);
  } catch (const LimitError&) {  // NOLINT(bugprone-empty-catch): single launches need no memory on the device
  }
}

bool Stretch::update() {
  for (size_t node = 0; node < nodes_.size(); ++node) {
    const std::span<uint64_t> wanted = words_of(wanted_, nodes_[node]), recorded = words_of(recorded_, nodes_[node]);
    if (std::ranges::equal(wanted, recorded)) continue;
    if (!graph_->update(node, wanted_launch(nodes_[node]))) return false;
    std::ranges::copy(wanted, recorded.begin());
  }
  return true;
}

}  // namespace mind::exec

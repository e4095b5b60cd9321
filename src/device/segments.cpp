#include "device/segments.h"

#include <algorithm>

namespace mind::device {
namespace {

constexpr size_t part_alignment = 512;
/// A GPU's page.
constexpr size_t least_segment = 2 << 20;
constexpr size_t most_segment_to_part = 8;

size_t multiple_of(size_t unit, size_t bytes) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

size_t Segments::segment_for(size_t bytes) { return multiple_of(least_segment, bytes); }

void Segments::add(Address segment, size_t size, size_t bytes) {
  shorten(parts_.emplace(segment, Part{size, segment, size}).first, bytes);
}

Address Segments::take(size_t bytes, bool last_resort) {
  const size_t largest = last_resort ? SIZE_MAX : std::max(bytes * most_segment_to_part, least_segment);
  for (auto hole = free_.lower_bound({bytes, 0}); hole != free_.end() && hole->first <= largest; ++hole) {
    const auto part = parts_.find(hole->second);
    if (part->second.segment_bytes > largest) continue;
    mark_taken(part);
    shorten(part, bytes);
    return part->first;
  }
  return 0;
}

void Segments::give_back(Address address) {
  auto part = parts_.find(address);
  const auto join_next = [&](Parts::iterator first) {
    first->second.bytes += std::next(first)->second.bytes;
    parts_.erase(std::next(first));
  };
  const auto claim = [&](Parts::iterator other) {
    return other != parts_.end() && other->second.segment == part->second.segment && mark_taken(other);
  };
  if (claim(std::next(part))) join_next(part);
  if (part != parts_.begin() && claim(std::prev(part))) join_next(--part);
  mark_free(part);
}

std::vector<Address> Segments::remove_idle() {
  std::vector<Address> idle;
  for (const auto& [bytes, address] : free_) {
    if (bytes == parts_.at(address).segment_bytes) idle.push_back(address);
  }
  for (const Address address : idle) {
    mark_taken(parts_.find(address));
    parts_.erase(address);
  }
  return idle;
}

void Segments::shorten(Parts::iterator part, size_t bytes) {
  const size_t kept = multiple_of(part_alignment, bytes);
  if (kept >= part->second.bytes) return;
  Part rest = part->second;
  rest.bytes -= kept;
  const auto added = parts_.emplace(part->first + kept, rest).first;
  part->second.bytes = kept;
  mark_free(added);
}

void Segments::mark_free(Parts::iterator part) {
  free_.emplace(part->second.bytes, part->first);
  free_bytes_ += part->second.bytes;
}

bool Segments::mark_taken(Parts::iterator part) {
  if (free_.erase({part->second.bytes, part->first}) == 0) return false;
  free_bytes_ -= part->second.bytes;
  return true;
}

}  // namespace mind::device

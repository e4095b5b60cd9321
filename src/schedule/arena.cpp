#include <algorithm>
#include <map>

#include "mind/error.h"
#include "schedule/memory.h"

namespace mind::schedule {
namespace {

constexpr int64_t alignment = 256;

int64_t padded_bytes(const Array& array) {
  const int64_t elements = array.elements.bounds().max;
  if (elements > int64_t{1} << 52) throw LimitError("an intermediate tensor is too large to allocate");
  return (std::max<int64_t>(elements, 1) * uop::size_of(array.dtype) + alignment - 1) / alignment * alignment;
}

/// Best fit among the holes; else the arena grows, starting from the hole at its end.
class Arena {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->second >= bytes && (best == holes_.end() || hole->second < best->second)) best = hole;
    }
    if (best == holes_.end() && !holes_.empty() && holes_.rbegin()->first + holes_.rbegin()->second == size_) --best;
    const auto [offset, length] = best == holes_.end() ? std::pair<const int64_t, int64_t>(size_, 0) : *best;
    holes_.erase(offset);
    if (length > bytes) holes_[offset + bytes] = length - bytes;
    size_ = std::max(size_, offset + bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (const auto next = holes_.extract(offset + bytes)) bytes += next.mapped();
    const auto after = holes_.lower_bound(offset);
    if (after != holes_.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
      std::prev(after)->second += bytes;
    } else {
      holes_[offset] = bytes;
    }
  }

 private:
  std::map<int64_t, int64_t> holes_;  // offset, length
  int64_t size_ = 0;
};

}  // namespace

std::vector<size_t> last_uses(const Schedule& schedule) {
  std::vector<size_t> last(schedule.arrays.size());
  for (size_t kernel = 0; kernel < schedule.kernels.size(); ++kernel) {
    for (const int array : schedule.kernels[kernel].arrays) last[array] = kernel;
  }
  return last;
}

void plan_arena(Schedule& schedule, size_t input_count) {
  std::vector<bool> intermediate(schedule.arrays.size(), true);
  std::fill_n(intermediate.begin(), input_count, false);
  for (const int output : schedule.outputs) intermediate[output] = false;
  const std::vector<size_t> last_use = last_uses(schedule);

  Arena arena, kept;
  for (size_t kernel = 0; kernel < schedule.kernels.size(); ++kernel) {
    for (const int id : schedule.kernels[kernel].arrays) {
      Array& array = schedule.arrays[id];
      if (intermediate[id] && !array.offset) array.offset = (array.kept ? kept : arena).take(padded_bytes(array));
    }
    for (const int id : schedule.kernels[kernel].arrays) {
      const Array& array = schedule.arrays[id];
      if (array.offset && !array.kept && last_use[id] == kernel) arena.give_back(*array.offset, padded_bytes(array));
    }
  }
  schedule.arena_bytes = arena.size();
  schedule.kept_bytes = kept.size();
}

}  // namespace mind::schedule

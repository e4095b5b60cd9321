// A map that keeps only its most recently used entries.
#pragma once

#include <cstddef>
#include <list>
#include <unordered_map>
#include <utility>

namespace mind::exec {

/// `Value` is a pointer of some kind, null for a key that is absent.
template <class Key, class Value, class Hash>
class Recent {
 public:
  explicit Recent(size_t capacity) : capacity_(capacity) {}

  Value find(const Key& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return {};
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->second;
  }

  void insert(const Key& key, Value value) {
    if (find(key)) {
      entries_.front().second = std::move(value);
      return;
    }
    entries_.emplace_front(key, std::move(value));
    places_[key] = entries_.begin();
    if (entries_.size() > capacity_) {
      places_.erase(entries_.back().first);
      entries_.pop_back();
    }
  }

 private:
  using Entries = std::list<std::pair<Key, Value>>;
  size_t capacity_;
  Entries entries_;  // newest first
  std::unordered_map<Key, typename Entries::iterator, Hash> places_;
};

}  // namespace mind::exec

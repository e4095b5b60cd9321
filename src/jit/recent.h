// Maps that keep only their most recently used entries.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <unordered_map>
#include <utility>

#include "support/fork_safe_mutex.h"
#include "support/hash.h"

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

  /// Returns the value that made room, if any, so that the caller can release it outside a lock.
  Value insert(const Key& key, Value value) {
    if (find(key)) return std::exchange(entries_.front().second, std::move(value));
    entries_.emplace_front(key, std::move(value));
    places_[key] = entries_.begin();
    if (entries_.size() <= capacity_) return {};
    Value oldest = std::move(entries_.back().second);
    places_.erase(entries_.back().first);
    entries_.pop_back();
    return oldest;
  }

  /// Likewise, returns what it held.
  Recent clear() { return std::exchange(*this, Recent(capacity_)); }

 private:
  using Entries = std::list<std::pair<Key, Value>>;
  size_t capacity_;
  Entries entries_;  // newest first
  std::unordered_map<Key, typename Entries::iterator, Hash> places_;
};

/// One that threads share. What it lets go of dies outside its lock, as that may unload code or free memory.
template <class T>
class SharedRecent {
 public:
  using Pointer = std::shared_ptr<const T>;

  explicit SharedRecent(size_t capacity) : entries_(capacity) {}

  Pointer find(const support::Digest& key) {
    const std::lock_guard lock(mutex_);
    return entries_.find(key);
  }

  void insert(const support::Digest& key, Pointer value) {
    const std::lock_guard lock(mutex_);
    value = entries_.insert(key, std::move(value));
  }

  void clear() {
    std::unique_lock lock(mutex_);
    const auto dropped = entries_.clear();
    lock.unlock();
  }

 private:
  support::ForkSafeMutex mutex_;
  Recent<support::Digest, Pointer, support::DigestHash> entries_;
};

}  // namespace mind::exec

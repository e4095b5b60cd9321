// A map to things that others own.
#pragma once

#include <memory>
#include <unordered_map>

namespace mind::support {

/// It holds at most about twice as many entries as are alive.
template <class Key, class Value, class Hash>
class WeakMap {
 public:
  std::shared_ptr<Value> find(const Key& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : found->second.lock();
  }

  void insert(const Key& key, const std::shared_ptr<Value>& value) {
    if (entries_.size() >= 2 * survivors_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      survivors_ = entries_.size();
    }
    entries_[key] = value;
  }

 private:
  std::unordered_map<Key, std::weak_ptr<Value>, Hash> entries_;
  size_t survivors_ = 0;
};

}  // namespace mind::support

// What one walk knows of the nodes that it has met. Walks take most of the compiler's time, so this is a flat table
// that counts no references: the nodes must outlive it.
#pragma once

#include <bit>
#include <vector>

#include "uop/uop.h"

namespace mind::uop {

template <class T>
class NodeTable {
 public:
  /// The node's entry, which lasts until the next insertion, and whether it is new.
  std::pair<T&, bool> insert(const UOp& node) {
    if (2 * size_ >= entries_.size()) grow();
    Entry& entry = entries_[place_of(node.get())];
    const bool is_new = std::exchange(entry.node, node.get()) == nullptr;
    size_ += is_new ? 1 : 0;
    return {entry.value, is_new};
  }

  /// Null if it has none.
  const T* find(const UOp& node) const {
    if (size_ == 0) return nullptr;
    const Entry& entry = entries_[place_of(node.get())];
    return entry.node != nullptr ? &entry.value : nullptr;
  }

 private:
  struct Entry {
    const Node* node = nullptr;
    [[no_unique_address]] T value = {};
  };

  size_t place_of(const Node* node) const {
    const size_t last = entries_.size() - 1;
    size_t place = reinterpret_cast<uintptr_t>(node) * 0x9e3779b97f4a7c15 >> std::countl_zero(last);
    while (entries_[place].node != nullptr && entries_[place].node != node) place = (place + 1) & last;
    return place;
  }

  void grow() {
    for (Entry& entry : std::exchange(entries_, std::vector<Entry>(entries_.empty() ? 32 : entries_.size() * 4))) {
      if (entry.node != nullptr) entries_[place_of(entry.node)] = std::move(entry);
    }
  }

  std::vector<Entry> entries_;
  size_t size_ = 0;
};

using VisitedNodes = NodeTable<Nothing>;

}  // namespace mind::uop

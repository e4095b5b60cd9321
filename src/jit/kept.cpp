#include "jit/kept.h"

namespace mind::exec {

StoragePtr Kept::find(const Arguments& arguments) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; memory_ && i < inputs_.size(); ++i) {
    const StoragePtr& now = arguments.inputs[inputs_[i]].storage;
    const auto& [storage, number] = versions_[i];
    const bool same = !storage.owner_before(now) && !now.owner_before(storage) && now->version() == number;
    if (!same || now->is_volatile()) memory_ = nullptr;  // before its successor is allocated
  }
  return memory_;
}

void Kept::keep(const Arguments& arguments, StoragePtr memory) {
  const std::lock_guard lock(mutex_);
  memory_ = nullptr;
  versions_.clear();
  for (const int input : inputs_) {
    const StoragePtr& storage = arguments.inputs[input].storage;
    versions_.push_back({storage, storage->version()});
  }
  memory_ = std::move(memory);
}

}  // namespace mind::exec

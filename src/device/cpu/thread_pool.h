// Spreads a launch over the process's worker threads.
#pragma once

#include "device/device.h"

namespace mind::device::cpu {

using Entry = void(const void* slots, int core_id, int core_count, void* scratch);

/// Picks a `core_count` and calls `entry` once for each `core_id`, under StrictFloatScope, unless the launch is
/// stopped. The caller works too, and does everything itself while the pool serves another launch. Throws LimitError.
void run_shards(Entry* entry, size_t scratch_bytes, const Launch& launch);

/// A kernel that launches by `run_shards`. `code` keeps the entry in memory.
std::shared_ptr<const Kernel> make_kernel(Entry* entry, size_t scratch_bytes, std::shared_ptr<void> code);

}  // namespace mind::device::cpu

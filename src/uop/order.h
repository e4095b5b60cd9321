// The order of every reduction. It depends on the length alone, and suits vectors, warps and caches alike.
// The interpreter follows it literally, and no transform may change it: these numbers are part of every result.
#pragma once

#include <cstdint>

namespace mind::uop {

/// A blocked Reduce deals the elements of a block out to the lanes, element i to lane i % lanes. Each lane folds its
/// own in sequence, and a butterfly joins the lanes: i with i + 16, then with i + 8, and so on.
inline constexpr int64_t reduce_lanes = 32;
/// Anything longer is cut into blocks, whose results are reduced in the same way.
inline constexpr int64_t reduce_block = 1024;

/// A Contract runs one chain of fused multiply-adds from zero for each chunk of K, and adds them to zero in sequence.
inline constexpr int64_t contract_chunk = 256;

}  // namespace mind::uop

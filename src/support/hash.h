// Hashes that are the same in every process, so that they may order nodes and name cache entries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace mind::support {

/// 128 bits of XXH3: wide enough to stand for the thing that was hashed.
struct Digest {
  uint64_t low = 0, high = 0;
  bool operator==(const Digest&) const = default;
  std::string hex() const;
};

struct DigestHash {
  size_t operator()(const Digest& digest) const { return digest.low; }
};

Digest digest(const void* data, size_t bytes);
inline Digest digest(std::string_view text) { return digest(text.data(), text.size()); }

/// Folds one more word into a running hash.
constexpr uint64_t mix(uint64_t hash, uint64_t word) {
  uint64_t mixed = (hash * 0x9e3779b97f4a7c15 + 0x2545f4914f6cdd1d) ^ word;
  mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
  return mixed ^ (mixed >> 29);
}

}  // namespace mind::support

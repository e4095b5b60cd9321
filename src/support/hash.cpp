#include "support/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/format.h"

namespace mind::support {

std::string Digest::hex() const { return text("{:016x}{:016x}", high, low); }

Digest digest(const void* data, size_t bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes == 0 ? "" : data, bytes);
  return {hash.low64, hash.high64};
}

}  // namespace mind::support

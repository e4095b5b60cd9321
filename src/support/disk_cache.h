// A folder of values named by digests, which any number of processes may share. Trouble with it only loses entries.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/hash.h"

namespace mind::support {

struct DiskCache {
  /// With an empty path nothing is stored.
  std::filesystem::path folder;
  uint64_t most_bytes = UINT64_MAX;

  /// Nothing if the entry is absent or damaged, or if another user could have written it: entries may hold code.
  std::optional<std::string> read(const Digest& key) const;
  /// Makes the folder if need be, and trims it now and then. Readers see all of the entry or none.
  void write(const Digest& key, std::string_view value) const;
  /// Removes the entries that were used least recently, until the rest take this much of the disk. Other files stay.
  void trim(uint64_t kept_bytes) const;
};

}  // namespace mind::support

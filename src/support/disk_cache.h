// A folder of values named by digests, which any number of processes may share. Trouble with it only loses entries.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/hash.h"

namespace mind::support {

/// Nothing if the entry is absent or damaged, or if another user could have written it: entries may hold code.
std::optional<std::string> read_cache_entry(const std::filesystem::path& folder, const Digest& key);

/// Makes the folder if need be. Readers see all of the entry or none. An empty path stores nothing.
void write_cache_entry(const std::filesystem::path& folder, const Digest& key, std::string_view value);

}  // namespace mind::support

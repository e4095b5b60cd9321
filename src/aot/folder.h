// Writing a build's files, all or none.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace mind::aot {

/// Contents by name.
using Files = std::map<std::string, std::string>;

/// Each file of text gets a first line by which a later build of this name knows it. That build replaces those files,
/// and removes the ones that it no longer has. Throws Error if anything else is in the way, and then changes nothing.
void write_folder(const std::filesystem::path& folder, const std::string& name, Files files);

}  // namespace mind::aot

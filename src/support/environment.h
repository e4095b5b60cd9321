// Settings that come from the process's environment.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mind::support {

/// An empty variable counts as unset.
std::optional<std::string> environment(std::string_view name);

/// Of ASCII letters only, whatever the locale.
std::string lowercase(std::string_view text);

}  // namespace mind::support

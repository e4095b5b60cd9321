// Checking a server's options, before it listens anywhere.
#pragma once

#include "mind/serve.h"

namespace mind::serve {

/// Throws Error for one that is out of its range, or that lacks another.
void check_options(const ServerOptions& options);

/// The host's numeric address. Throws Error if other machines could reach it without a token or the opt-out.
std::string permitted_address(const ServerOptions& options);

}  // namespace mind::serve

// Addresses, and listening at one.
#pragma once

#include <string>

#include "support/file.h"

namespace mind::serve {

/// Of a name, its first. Throws Error.
std::string numeric_address(const std::string& host);
/// `127.0.0.1:80`, `[::1]:80`
std::string host_and_port(const std::string& address, int port);

/// It doesn't block.
class ListeningSocket : public support::Descriptor {
 public:
  /// Throws Error.
  ListeningSocket(const std::string& address, int port);
  int port() const;
};

}  // namespace mind::serve

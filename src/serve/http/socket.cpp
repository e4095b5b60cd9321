#include "serve/http/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <memory>

#include "mind/error.h"
#include "support/format.h"

namespace mind::serve {
namespace {

std::shared_ptr<addrinfo> resolve(const std::string& host, int port) {
  addrinfo wanted{}, *found = nullptr;
  wanted.ai_socktype = SOCK_STREAM;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found)) {
    support::fail<Error>("cannot find the host '{}': {}", host, gai_strerror(error));
  }
  return {found, freeaddrinfo};
}

bool is_ipv6(const std::string& address) { return address.find(':') != std::string::npos; }

}  // namespace

std::string numeric_address(const std::string& host) {
  const std::shared_ptr<addrinfo> found = resolve(host, 0);
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::string host_and_port(const std::string& address, int port) {
  return support::text("{}:{}", is_ipv6(address) ? '[' + address + ']' : address, port);
}

ListeningSocket::ListeningSocket(const std::string& address, int port)
    : Descriptor(socket(is_ipv6(address) ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const std::shared_ptr<addrinfo> found = resolve(address, port);
  const int on = 1;  // so that a restart needn't wait for the old connections to expire
  if (number() < 0 || setsockopt(number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(number(), found->ai_addr, found->ai_addrlen) != 0 || listen(number(), SOMAXCONN) != 0) {
    const char* const cause = std::strerror(errno);
    support::fail<Error>("cannot listen at {}: {}", host_and_port(address, port), cause);
  }
}

int ListeningSocket::port() const {
  sockaddr_in6 address{};  // IPv4's is shorter, and has the port in the same place
  socklen_t size = sizeof address;
  getsockname(number(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace mind::serve

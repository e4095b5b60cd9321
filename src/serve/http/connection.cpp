#include "serve/http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace mind::serve {
namespace {

constexpr std::chrono::seconds lingering_time(2);

/// False if none of them is ready by the deadline.
bool poll_until(std::span<pollfd> descriptors, Clock::time_point deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return false;
    const int ready = poll(descriptors.data(), descriptors.size(), static_cast<int>(left));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

[[noreturn]] void fail_to_load(const char* kind, const std::filesystem::path& path) {
  const auto error = ERR_get_error();
  ERR_clear_error();
  const char* cause = ERR_GET_LIB(error) == ERR_LIB_SYS ? std::strerror(ERR_GET_REASON(error))  //
                                                        : ERR_reason_error_string(error);
  support::fail<Error>("{} is no {} in PEM: {}", path.native(), kind, cause != nullptr ? cause : "it is not valid");
}

}  // namespace

std::shared_ptr<SSL_CTX> load_tls(const ServerOptions& options) {
  if (options.tls_key.empty()) return nullptr;
  std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!tls) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION);
  SSL_CTX_set_default_passwd_cb(tls.get(), [](char*, int, int, void*) { return 0; });  // or it would ask the terminal
  if (SSL_CTX_use_certificate_chain_file(tls.get(), options.tls_certificate.c_str()) != 1) {
    fail_to_load("certificate", options.tls_certificate);
  }
  if (SSL_CTX_use_PrivateKey_file(tls.get(), options.tls_key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.get()) != 1) {
    fail_to_load("unencrypted key of the certificate", options.tls_key);
  }
  return tls;
}

Connection::Connection(int socket, SSL_CTX* tls)
    : socket_(socket), stream_(BIO_new_socket(socket, BIO_NOCLOSE), BIO_free_all) {
  BIO* const filter = stream_ && tls != nullptr ? BIO_new_ssl(tls, 0) : nullptr;
  if (!stream_ || (tls != nullptr && filter == nullptr)) throw std::bad_alloc();
  if (filter != nullptr) stream_.reset(BIO_push(filter, stream_.release()));
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

bool Connection::await_input(Clock::duration patience, int interruption) {
  if (!unread_.empty() || BIO_pending(stream_.get()) > 0) return true;
  std::array<pollfd, 2> both{{{socket(), POLLIN, 0}, {interruption, POLLIN, 0}}};
  return poll_until(both, Clock::now() + patience) && both[0].revents != 0;
}

void Connection::limit(Clock::time_point deadline, size_t bytes) {
  deadline_ = deadline;
  budget_ = bytes;
}

ssize_t Connection::read(char* data, size_t size) {
  if (is_spent()) return -1;
  while (unread_.empty()) {
    if (!flush()) return -1;
    const int count = BIO_read(stream_.get(), buffer_.data(), static_cast<int>(buffer_.size()));
    if (count > 0) {
      unread_ = {buffer_.data(), static_cast<size_t>(count)};
    } else if (!may_retry()) {
      return count;
    }
  }
  const size_t count = unread_.copy(data, std::min(size, budget_));
  unread_.remove_prefix(count);
  budget_ -= count;
  return static_cast<ssize_t>(count);
}

bool Connection::flush() {
  const std::string bytes = std::exchange(unsent_, {});
  for (std::string_view rest = bytes; !rest.empty();) {
    const int count = BIO_write(stream_.get(), rest.data(), static_cast<int>(std::min<size_t>(rest.size(), INT_MAX)));
    if (count <= 0 && !may_retry()) return false;
    rest.remove_prefix(std::max(count, 0));
  }
  return true;
}

void Connection::linger() {
  stream_.reset();
  shutdown(socket(), SHUT_WR);
  deadline_ = Clock::now() + lingering_time;
  while (wait_for(POLLIN) && recv(socket(), buffer_.data(), buffer_.size(), 0) > 0) continue;
}

bool Connection::may_retry() const {
  return BIO_should_retry(stream_.get()) && wait_for(BIO_should_write(stream_.get()) ? POLLOUT : POLLIN);
}

bool Connection::wait_for(short events) const {
  pollfd descriptor{socket(), events, 0};
  return poll_until({&descriptor, 1}, deadline_);
}

}  // namespace mind::serve

// A client's socket, perhaps under TLS, on which nothing waits beyond a deadline.
#pragma once

#include <openssl/ssl.h>

#include <array>

#include "mind/serve.h"
#include "serve/metrics.h"
#include "support/file.h"

namespace mind::serve {

/// Null if the options ask for none. Throws Error for files that are no certificate and its key.
std::shared_ptr<SSL_CTX> load_tls(const ServerOptions& options);

class Connection {
 public:
  /// Takes a socket that doesn't block. `tls` may be null.
  Connection(int socket, SSL_CTX* tls);

  int socket() const { return socket_.number(); }
  /// Whether something comes in time, and before the descriptor `interruption` becomes readable.
  bool await_input(Clock::duration patience, int interruption);

  /// For all that follows. Reading fails once it has taken as many bytes.
  void limit(Clock::time_point deadline, size_t bytes);
  bool is_late() const { return Clock::now() >= deadline_; }
  bool is_spent() const { return budget_ == 0; }

  /// 0 at the end, and negative on failure. It first sends what has been written.
  ssize_t read(char* data, size_t size);
  void write(std::string_view bytes) { unsent_ += bytes; }
  [[nodiscard]] bool flush();
  /// Ends the output, and discards input for a while: closing with some unread would destroy the last answer.
  void linger();

 private:
  /// After a transfer that moved nothing: waits until another is worth trying.
  bool may_retry() const;
  bool wait_for(short events) const;

  support::Descriptor socket_;
  std::unique_ptr<BIO, void (*)(BIO*)> stream_;
  Clock::time_point deadline_;
  size_t budget_ = 0;
  std::array<char, 1 << 14> buffer_;
  std::string_view unread_;
  std::string unsent_;
};

}  // namespace mind::serve

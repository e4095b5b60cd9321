#include "serve/settings.h"

#include <algorithm>

#include "serve/http/socket.h"
#include "support/format.h"

namespace mind::serve {
namespace {

void require_within(const char* option, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most)
    support::fail<Error>("{} must be from {} to {}, not {}", option, least, most, value);
}

/// RFC 6750's, which pass through every client and proxy as they are.
constexpr std::string_view token_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~+/=";
constexpr size_t longest_token = 4096, longest_name = 255;

}  // namespace

void check_options(const ServerOptions& options) {
  const auto is_unfit = [](unsigned char letter) { return letter < ' ' || letter == '/'; };
  if (options.name.empty() || options.name.size() > longest_name || std::ranges::any_of(options.name, is_unfit)) {
    support::fail<Error>("the model's name must have 1 to {} bytes, and no slash or control character", longest_name);
  }
  if (options.token.size() > longest_token || options.token.find_first_not_of(token_characters) != std::string::npos) {
    support::fail<Error>("the token may only hold letters, digits and -._~+/=, and at most {}", longest_token);
  }
  if (options.tls_certificate.empty() != options.tls_key.empty()) throw Error("TLS needs a certificate and a key");
  require_within("http_port", options.http_port.value_or(0), 0, UINT16_MAX);
  require_within("grpc_port", options.grpc_port.value_or(0), 0, UINT16_MAX);
  require_within("max_batch_size", options.max_batch_size, 1, 1 << 20);
  require_within("max_request_mb", options.max_request_mb, 1, 2047);  // protobuf counts bytes in an int
  require_within("max_queue_length", options.max_queue_length, 1, 1 << 20);
  require_within("max_connections", options.max_connections, 1, 1 << 20);
  require_within("timeout_ms", options.timeout_ms, 1, INT32_MAX);
  require_within("batch_wait_us", options.batch_wait_us, 0, options.timeout_ms * 1000 - 1);
}

std::string permitted_address(const ServerOptions& options) {
  std::string address = numeric_address(options.host);
  const bool is_loopback = address.starts_with("127.") || address == "::1";
  if (!is_loopback && options.token.empty() && !options.allow_unauthenticated) {
    support::fail<Error>("other machines could reach {}: give the server a token, or allow unauthenticated clients",
                         options.host);
  }
  return address;
}

}  // namespace mind::serve

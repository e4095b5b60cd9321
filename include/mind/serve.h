// A program behind the Open Inference Protocol, which docs/serving.md describes. This needs the component mind::serve.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "mind/program.h"

namespace mind {

struct ServerOptions {
  /// What clients call the model.
  std::string name = "model";
  /// Any other than loopback needs a `token`, or `allow_unauthenticated`.
  std::string host = "127.0.0.1";
  /// 0 takes a free port. With one of them, only that protocol is spoken. With neither they are 8000 and, if MIND was
  /// built with gRPC, 8001.
  std::optional<int> http_port = {}, grpc_port = {};

  /// Clients must then send `Authorization: Bearer TOKEN`, except to ask whether the server is live or ready.
  std::string token = {};
  bool allow_unauthenticated = false;
  /// PEM files. With them, both protocols go over TLS.
  std::filesystem::path tls_certificate = {}, tls_key = {};

  /// Requests are joined into batches of up to this many rows, if the program keeps its rows apart. 1 joins none.
  int64_t max_batch_size = 64;
  /// How long a request may wait for others. Those that came while the model was busy are joined even with 0.
  int64_t batch_wait_us = 0;

  int64_t max_request_mb = 64;
  /// Of the requests that wait for the model.
  int64_t max_queue_length = 256;
  /// HTTP connections, and as many gRPC calls.
  int64_t max_connections = 512;
  /// For a request to arrive, wait and be computed.
  int64_t timeout_ms = 30'000;
};

/// Serves one program from threads of its own, in the runtime that is current when it is made. It is thread-safe.
class InferenceServer {
 public:
  /// Listens, compiles the kernels, and returns once it is ready. Throws Error for an option that it can't follow.
  explicit InferenceServer(const TensorProgram& program, const ServerOptions& options = {});
  InferenceServer(const InferenceServer&) = delete;
  InferenceServer& operator=(const InferenceServer&) = delete;
  /// Stops it.
  ~InferenceServer();

  /// Nothing for a protocol that it doesn't speak.
  std::optional<int> http_port() const;
  std::optional<int> grpc_port() const;
  /// Lines for a log: where it listens, what it has compiled, and how it batches or why it doesn't.
  std::string description() const;

  /// Takes no more requests, and returns once those in flight have been answered.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mind

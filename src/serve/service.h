// What the server does, whichever protocol asks. All that it turns down, it throws as a Refusal.
#pragma once

#include <atomic>

#include "serve/batcher.h"

namespace mind::serve {

class Service {
 public:
  Service(const TensorProgram& program, ServerOptions options);

  /// Compiles the model, which makes it ready.
  void start();
  /// It is then no longer ready, but still answers what has reached it.
  void drain();

  const ServerOptions& options() const { return options_; }
  const Model& model() const { return model_; }
  bool is_ready() const { return stage_ == Stage::ready; }
  bool is_draining() const { return stage_ == Stage::draining; }
  size_t max_request_bytes() const { return static_cast<size_t>(options_.max_request_mb) << 20; }
  std::chrono::milliseconds timeout() const { return std::chrono::milliseconds(options_.timeout_ms); }

  /// Takes the value of the header `Authorization`.
  void authenticate(std::string_view credentials) const;
  /// The version may be empty.
  void require_model(std::string_view name, std::string_view version) const;
  /// Takes the request's inputs, and waits for the outputs that it asks for.
  Arrays infer(Request& request, Clock::time_point deadline);

  Metrics& metrics() { return metrics_; }
  std::string metrics_text() const { return metrics_.text(batcher_.queue_length(), runtime_.stats()); }

 private:
  enum class Stage : uint8_t { compiling, ready, draining };

  const ServerOptions options_;
  std::atomic<Stage> stage_ = Stage::compiling;
  Runtime runtime_;
  Model model_;
  Metrics metrics_;
  Batcher batcher_;
};

/// Where one protocol reaches a Service. Its destructor takes no more requests, and waits for those in flight.
class Endpoint {
 public:
  virtual ~Endpoint() = default;
  virtual int port() const = 0;
};

/// `address` is numeric. Both throw Error if they cannot listen.
std::unique_ptr<Endpoint> open_http(Service& service, const std::string& address, int port);
std::unique_ptr<Endpoint> open_grpc(Service& service, const std::string& address, int port);

}  // namespace mind::serve

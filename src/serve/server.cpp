#include "mind/serve.h"

#include "serve/http/socket.h"
#include "serve/service.h"
#include "serve/settings.h"

namespace mind {

#ifndef MIND_HAS_GRPC
std::unique_ptr<serve::Endpoint> serve::open_grpc(Service& /*service*/, const std::string& /*address*/, int /*port*/) {
  throw Error("MIND was built without gRPC: install libgrpc++-dev, libprotobuf-dev and protobuf-compiler, and rebuild");
}
#endif

struct InferenceServer::State {
  State(const TensorProgram& program, const ServerOptions& options)
      : address(serve::permitted_address(options)),
        service(program, options),
        http_port(options.http_port),
        grpc_port(options.grpc_port) {
    if (!http_port && !grpc_port) {
      http_port = 8000;
#ifdef MIND_HAS_GRPC
      grpc_port = 8001;
#endif
    }
    if (http_port) http_port = (http = open_http(service, address, *http_port))->port();
    if (grpc_port) grpc_port = (grpc = open_grpc(service, address, *grpc_port))->port();
    service.start();  // last, so that it is live meanwhile, and a port that is taken is found at once
  }

  const std::string address;
  serve::Service service;
  std::optional<int> http_port, grpc_port;
  std::unique_ptr<serve::Endpoint> http, grpc;
  std::mutex stopping;
};

InferenceServer::InferenceServer(const TensorProgram& program, const ServerOptions& options) {
  serve::check_options(options);
  state_ = std::make_unique<State>(program, options);
}

InferenceServer::~InferenceServer() { stop(); }

std::optional<int> InferenceServer::http_port() const { return state_->http_port; }
std::optional<int> InferenceServer::grpc_port() const { return state_->grpc_port; }

std::string InferenceServer::description() const {
  const ServerOptions& options = state_->service.options();
  const auto line = [&](const char* protocol, std::optional<int> port) -> std::string {
    if (!port) return "";
    return support::text("{:9} {}{}{}\n", protocol, serve::host_and_port(state_->address, *port),
                         options.tls_key.empty() ? "" : ", over TLS", options.token.empty() ? "" : ", with a token");
  };
  return "model     " + options.name + '\n' + line("http", http_port()) + line("grpc", grpc_port()) +
         state_->service.model().description();
}

void InferenceServer::stop() {
  const std::lock_guard lock(state_->stopping);
  state_->service.drain();
  // Side by side, or one would take new requests while the other drains.
  const std::future<void> grpc = std::async([&] { state_->grpc.reset(); });
  state_->http.reset();
  grpc.wait();
}

}  // namespace mind

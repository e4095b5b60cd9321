// The protocol's gRPC service. Its methods are registered as generated stubs would do it, but on plain bytes: that
// needs neither protoc's plugin nor the full protobuf, and compiles much faster.
#include <grpcpp/impl/codegen/method_handler.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include "serve/http/connection.h"
#include "serve/http/socket.h"
#include "serve/messages/protobuf.h"
#include "serve/service.h"

namespace mind::serve {
namespace {

constexpr int idle_time_ms = 60'000;
/// One polls, and others may have just answered.
constexpr int spare_threads = 4;

grpc::StatusCode grpc_code(Status status) {
  switch (status) {
    case Status::invalid: return grpc::INVALID_ARGUMENT;
    case Status::unauthenticated: return grpc::UNAUTHENTICATED;
    case Status::not_found: return grpc::NOT_FOUND;
    case Status::too_large:
    case Status::overloaded: return grpc::RESOURCE_EXHAUSTED;
    case Status::unavailable: return grpc::UNAVAILABLE;
    default: return grpc::INTERNAL;
  }
}

std::shared_ptr<grpc::ServerCredentials> credentials_for(const ServerOptions& options) {
  if (!load_tls(options)) return grpc::InsecureServerCredentials();  // gRPC would only log what is wrong with the files
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back(
      {support::read_file(options.tls_key).value_or(""), support::read_file(options.tls_certificate).value_or("")});
  return grpc::SslServerCredentials(tls);
}

void set_limits(grpc::ServerBuilder& builder, const Service& service) {
  const int calls = static_cast<int>(service.options().max_connections);
  builder.SetMaxReceiveMessageSize(static_cast<int>(service.max_request_bytes()));
  // gRPC checks a message's size only once it has all of it, and has unpacked it.
  const size_t buffers = std::max<size_t>(16 * service.max_request_bytes(), size_t{1} << 30);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(buffers).SetMaxThreads(calls + spare_threads));
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, calls);  // or most calls would start a thread
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, calls);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, idle_time_ms);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // or two servers would silently share a port
}

class GrpcEndpoint : public Endpoint, grpc::Service {
 public:
  GrpcEndpoint(serve::Service& service, const std::string& address, int port) : service_(service) {
    add("/inference.GRPCInferenceService/ServerLive", &GrpcEndpoint::server_live);
    add("/inference.GRPCInferenceService/ServerReady", &GrpcEndpoint::server_ready);
    add("/inference.GRPCInferenceService/ServerMetadata", &GrpcEndpoint::server_metadata);
    add("/inference.GRPCInferenceService/ModelReady", &GrpcEndpoint::model_ready);
    add("/inference.GRPCInferenceService/ModelMetadata", &GrpcEndpoint::model_metadata);
    add("/inference.GRPCInferenceService/ModelInfer", &GrpcEndpoint::model_infer);
    ListeningSocket(address, port).port();  // throws the reason for a failure, which gRPC would only log
    grpc::ServerBuilder builder;
    set_limits(builder, service);
    builder.AddListeningPort(host_and_port(address, port), credentials_for(service.options()), &port_);
    server_ = builder.RegisterService(this).BuildAndStart();
    if (!server_) support::fail<Error>("cannot serve gRPC at {}", host_and_port(address, port));
  }

  ~GrpcEndpoint() override { server_->Shutdown(std::chrono::system_clock::now() + service_.timeout()); }

  int port() const override { return port_; }

 private:
  struct Message {
    const grpc::ServerContext& context;
    const grpc::ByteBuffer& bytes;
  };
  using Method = std::string (GrpcEndpoint::*)(const Message&);

  void add(const char* path, Method method) {
    const auto handle = [method](GrpcEndpoint* self, grpc::ServerContext* context, const grpc::ByteBuffer* request,
                                 grpc::ByteBuffer* response) {
      return self->answer(method, {*context, *request}, *response);
    };
    using Handler = grpc::internal::RpcMethodHandler<GrpcEndpoint, grpc::ByteBuffer, grpc::ByteBuffer>;
    AddMethod(
        new grpc::internal::RpcServiceMethod(path, grpc::internal::RpcMethod::NORMAL_RPC, new Handler(handle, this)));
  }

  grpc::Status answer(Method method, const Message& message, grpc::ByteBuffer& response) {
    const Clock::time_point arrival = Clock::now();
    const auto count = [&](Status status) {
      if (method == &GrpcEndpoint::model_infer) service_.metrics().count_request("grpc", status, arrival);
    };
    try {
      const grpc::Slice bytes((this->*method)(message));
      response = grpc::ByteBuffer(&bytes, 1);
      count(Status::ok);
      return {};
    } catch (...) {
      const Refusal refusal = current_refusal();
      count(refusal.status);
      return {grpc_code(refusal.status), refusal.what()};
    }
  }

  void authenticate(const Message& message) const {
    const auto& headers = message.context.client_metadata();
    const auto found = headers.find("authorization");
    service_.authenticate(found != headers.end() ? std::string_view(found->second.data(), found->second.size()) : "");
  }

  /// Of a method that names the model.
  Request read(const Message& message) const {
    authenticate(message);
    grpc::Slice bytes;
    if (!message.bytes.DumpToSingleSlice(&bytes).ok()) refuse(Status::invalid, "the request cannot be read");
    ProtobufRequest given = read_protobuf_request({reinterpret_cast<const char*>(bytes.begin()), bytes.size()});
    service_.require_model(given.model, given.version);
    return std::move(given.request);
  }

  std::string server_live(const Message& /*message*/) { return protobuf_health(true); }
  std::string server_ready(const Message& /*message*/) { return protobuf_health(service_.is_ready()); }

  std::string server_metadata(const Message& message) {
    authenticate(message);
    return protobuf_server_metadata();
  }

  std::string model_ready(const Message& message) {
    read(message);
    return protobuf_health(service_.is_ready());
  }

  std::string model_metadata(const Message& message) {
    read(message);
    return protobuf_model_metadata(service_.options().name, service_.model().program());
  }

  std::string model_infer(const Message& message) {
    Request request = read(message);
    // The queue needn't keep what its client has given up on.
    const auto patience = message.context.deadline() - std::chrono::system_clock::now();
    Arrays outputs = service_.infer(request, Clock::now() + std::min<Clock::duration>(patience, service_.timeout()));
    return protobuf_response(service_.options().name, request, std::move(outputs));
  }

  serve::Service& service_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

std::unique_ptr<Endpoint> open_grpc(Service& service, const std::string& address, int port) {
  return std::make_unique<GrpcEndpoint>(service, address, port);
}

}  // namespace mind::serve

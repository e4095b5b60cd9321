// Clients of a server on loopback, for the tests and the load benchmark. They share no code with the server.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct bio_st;
struct grpc_channel;
struct grpc_completion_queue;

namespace clients {

struct Answer {
  /// HTTP's, or gRPC's. -1 if the connection ended without one.
  int status = -1;
  /// For a gRPC error, its message.
  std::string body = {};
  std::string headers = {};

  /// Empty if it is absent.
  std::string header(const std::string& name) const;
};

/// One connection. With a certificate's file it speaks TLS, and trusts only that.
class Http {
 public:
  explicit Http(int port, const std::string& certificate = "");

  /// Each of `headers` ends in CR LF.
  Answer get(const std::string& path, const std::string& headers = "");
  Answer post(const std::string& path, const std::string& body, const std::string& headers = "");
  void send(std::string_view bytes);
  Answer receive();

 private:
  bool read_more();

  std::shared_ptr<bio_st> stream_;
  std::string unread_;
};

/// Likewise. It needs a build with gRPC.
class Grpc {
 public:
  explicit Grpc(int port, const std::string& certificate = "");

  Answer call(const std::string& method, const std::string& message = "", const std::string& credentials = "");

 private:
  std::shared_ptr<grpc_completion_queue> queue_;
  std::shared_ptr<grpc_channel> channel_;
};

/// In protobuf's encoding.
std::string varint(uint64_t number);
std::string field(int number, std::string_view bytes);
/// The name, datatype and shape that every tensor of the protocol starts with.
std::string tensor_fields(const std::string& name, const std::string& datatype, const std::vector<int64_t>& shape);

template <class T>
std::string bytes_of(const std::vector<T>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)};
}

}  // namespace clients

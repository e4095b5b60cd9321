#include "clients.h"

#include <openssl/ssl.h>

#include <array>
#include <stdexcept>

#ifdef MIND_HAS_GRPC
// The C interface, whose headers compile in a tenth of the time.
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include "support/file.h"
#endif

namespace clients {
namespace {

std::string loopback(int port) { return "127.0.0.1:" + std::to_string(port); }

}  // namespace

std::string Answer::header(const std::string& name) const {
  const size_t line = headers.find("\r\n" + name + ": "), start = line + name.size() + 4;
  return line == std::string::npos ? "" : headers.substr(start, headers.find('\r', start) - start);
}

Http::Http(int port, const std::string& certificate) {
  BIO* stream = BIO_new_connect(loopback(port).c_str());
  BIO_set_conn_mode(stream, BIO_SOCK_NODELAY);
  if (!certificate.empty()) {
    const std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
    SSL_CTX_load_verify_locations(tls.get(), certificate.c_str(), nullptr);
    SSL_CTX_set_verify(tls.get(), SSL_VERIFY_PEER, nullptr);
    stream = BIO_push(BIO_new_ssl(tls.get(), 1), stream);
  }
  stream_.reset(stream, BIO_free_all);
  if (BIO_do_connect(stream) != 1) throw std::runtime_error("cannot connect to " + loopback(port));
}

Answer Http::get(const std::string& path, const std::string& headers) {
  send("GET " + path + " HTTP/1.1\r\n" + headers + "\r\n");
  return receive();
}

Answer Http::post(const std::string& path, const std::string& body, const std::string& headers) {
  send("POST " + path + " HTTP/1.1\r\nContent-Length: " + std::to_string(body.size()) + "\r\n" + headers + "\r\n" +
       body);
  return receive();
}

void Http::send(std::string_view bytes) {
  for (size_t count = 0; !bytes.empty() && BIO_write_ex(stream_.get(), bytes.data(), bytes.size(), &count) == 1;) {
    bytes.remove_prefix(count);
  }
}

Answer Http::receive() {
  size_t end = 0;
  while ((end = unread_.find("\r\n\r\n")) == std::string::npos) {
    if (!read_more()) return {};
  }
  Answer answer{std::stoi(unread_.substr(unread_.find(' '), 4)), "", unread_.substr(0, end + 4)};
  const size_t length = std::stoul('0' + answer.header("Content-Length"));
  while (unread_.size() < answer.headers.size() + length) {
    if (!read_more()) return {};
  }
  answer.body = unread_.substr(answer.headers.size(), length);
  unread_.erase(0, answer.headers.size() + length);
  return answer;
}

bool Http::read_more() {
  std::array<char, 1 << 14> buffer;
  const int count = BIO_read(stream_.get(), buffer.data(), buffer.size());
  if (count > 0) unread_.append(buffer.data(), count);
  return count > 0;
}

#ifdef MIND_HAS_GRPC
namespace {

grpc_slice slice_of(const std::string& text) { return grpc_slice_from_static_buffer(text.data(), text.size()); }

std::string take_slice(grpc_slice slice) {
  std::string text(reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice));
  grpc_slice_unref(slice);
  return text;
}

/// All that one call needs, as a single batch of operations.
struct Exchange {
  Exchange(const std::string& message, const std::string& credentials) {
    grpc_slice bytes = slice_of(message);
    header.key = grpc_slice_from_static_string("authorization");
    header.value = slice_of(credentials);
    auto& metadata = add(GRPC_OP_SEND_INITIAL_METADATA).send_initial_metadata;
    metadata.count = credentials.empty() ? 0 : 1;
    metadata.metadata = &header;
    add(GRPC_OP_SEND_MESSAGE).send_message.send_message = request = grpc_raw_byte_buffer_create(&bytes, 1);
    add(GRPC_OP_SEND_CLOSE_FROM_CLIENT);
    add(GRPC_OP_RECV_INITIAL_METADATA).recv_initial_metadata.recv_initial_metadata = &leading;
    add(GRPC_OP_RECV_MESSAGE).recv_message.recv_message = &response;
    add(GRPC_OP_RECV_STATUS_ON_CLIENT).recv_status_on_client = {&trailing, &status, &cause, nullptr};
  }
  Exchange(const Exchange&) = delete;
  ~Exchange() {
    for (grpc_byte_buffer* buffer : {request, response}) grpc_byte_buffer_destroy(buffer);
    for (grpc_metadata_array* array : {&leading, &trailing}) grpc_metadata_array_destroy(array);
  }

  decltype(grpc_op::data)& add(grpc_op_type kind) {
    operations.emplace_back().op = kind;
    return operations.back().data;
  }

  Answer answer() const {
    Answer answer{status, take_slice(cause)};
    grpc_byte_buffer_reader reader;
    if (response == nullptr || grpc_byte_buffer_reader_init(&reader, response) == 0) return answer;
    answer.body = take_slice(grpc_byte_buffer_reader_readall(&reader));
    grpc_byte_buffer_reader_destroy(&reader);
    return answer;
  }

  std::vector<grpc_op> operations;
  grpc_metadata header{};
  grpc_metadata_array leading{}, trailing{};
  grpc_byte_buffer *request = nullptr, *response = nullptr;
  grpc_status_code status = GRPC_STATUS_UNKNOWN;
  grpc_slice cause = grpc_empty_slice();
};

grpc_arg integer_argument(const char* key, int value) {
  grpc_arg argument{GRPC_ARG_INTEGER, const_cast<char*>(key), {}};
  argument.value.integer = value;
  return argument;
}

}  // namespace

Grpc::Grpc(int port, const std::string& certificate) {
  grpc_init();
  queue_.reset(grpc_completion_queue_create_for_pluck(nullptr), grpc_completion_queue_destroy);
  const std::string root = mind::support::read_file(certificate).value_or("");
  grpc_channel_credentials* credentials = certificate.empty()
                                              ? grpc_insecure_credentials_create()
                                              : grpc_ssl_credentials_create(root.c_str(), nullptr, nullptr, nullptr);
  // A connection of its own, whatever proxy the environment names.
  std::array settings{integer_argument(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
                      integer_argument(GRPC_ARG_ENABLE_HTTP_PROXY, 0)};
  const grpc_channel_args arguments{settings.size(), settings.data()};
  channel_.reset(grpc_channel_create(("ipv4:" + loopback(port)).c_str(), credentials, &arguments),
                 grpc_channel_destroy);
  grpc_channel_credentials_release(credentials);
}

Answer Grpc::call(const std::string& method, const std::string& message, const std::string& credentials) {
  const std::string path = "/inference.GRPCInferenceService/" + method;
  const gpr_timespec never = gpr_inf_future(GPR_CLOCK_REALTIME);
  grpc_completion_queue* queue = queue_.get();
  grpc_call* call =
      grpc_channel_create_call(channel_.get(), nullptr, 0, queue, slice_of(path), nullptr, never, nullptr);
  Exchange exchange(message, credentials);
  if (grpc_call_start_batch(call, exchange.operations.data(), exchange.operations.size(), this, nullptr) == 0) {
    grpc_completion_queue_pluck(queue, this, never, nullptr);
  }
  Answer answer = exchange.answer();
  grpc_call_unref(call);
  return answer;
}
#endif

std::string varint(uint64_t number) {
  return number < 128 ? std::string(1, static_cast<char>(number))
                      : static_cast<char>(number | 128) + varint(number >> 7);
}

std::string field(int number, std::string_view bytes) {
  return varint(number * 8 + 2) + varint(bytes.size()) + std::string(bytes);
}

std::string tensor_fields(const std::string& name, const std::string& datatype, const std::vector<int64_t>& shape) {
  std::string extents;
  for (const int64_t extent : shape) extents += varint(extent);
  return field(1, name) + field(2, datatype) + (shape.empty() ? "" : field(3, extents));
}

}  // namespace clients

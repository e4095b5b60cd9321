// The protocol over gRPC. The messages are spelled out by their fields' numbers.
#include "served.h"

#ifdef MIND_HAS_GRPC
namespace {

using namespace mind;
using namespace served;
using clients::bytes_of;
using clients::field;
using clients::Grpc;
using clients::tensor_fields;

enum Code : uint8_t { invalid_argument = 3, not_found = 5, exhausted = 8, unimplemented = 12, unauthenticated = 16 };

const std::string model_field = field(1, "model"), yes = "\x08\x01";
const std::string x_fields = tensor_fields("x", "FP32", {1, 2}), ids_fields = tensor_fields("ids", "INT64", {1});

std::string raw_row(float first, int64_t id = 0) {
  return model_field + field(5, x_fields) + field(5, ids_fields) + field(7, bytes_of<float>({first, 0})) +
         field(7, bytes_of<int64_t>({id}));
}

TEST_CASE("grpc: health and metadata") {
  const InferenceServer server(lookup(), {.grpc_port = 0});
  CHECK(!server.http_port());
  Grpc client(server.grpc_port().value());
  CHECK(client.call("ServerLive").body == yes);
  CHECK(client.call("ServerReady").body == yes);
  CHECK(client.call("ModelReady", model_field + field(2, "1")).body == yes);
  CHECK(client.call("ServerMetadata").body.ends_with(field(3, "binary_tensor_data")));
  CHECK(client.call("ModelMetadata", model_field).body ==
        model_field + field(2, "1") + field(3, "mind") + field(4, tensor_fields("x", "FP32", {-1, 2})) +
            field(4, tensor_fields("ids", "INT64", {-1})) + field(5, tensor_fields("rows", "FP32", {-1, 2})) +
            field(5, tensor_fields("totals", "FP32", {-1})));
  check_refused(client.call("ModelMetadata", field(1, "other")), not_found, "there is no model 'other'");
  CHECK(client.call("ModelConfig", model_field).status == unimplemented);
  CHECK_FAILS(InferenceServer(lookup(), {.grpc_port = server.grpc_port()}), Error, "Address already in use");
}

TEST_CASE("grpc: inputs are raw or typed, and outputs raw") {
  const Server server(lookup(), {.grpc_port = 0});
  Grpc client(server.grpc_port().value());
  const std::string start = model_field + field(2, "1"), totals = field(5, tensor_fields("totals", "FP32", {1}));
  CHECK(client.call("ModelInfer", raw_row(1, 2) + field(3, "id")).body ==
        start + field(3, "id") + field(5, tensor_fields("rows", "FP32", {1, 2})) + totals +
            field(6, bytes_of<float>({51, 60})) + field(6, bytes_of<float>({111})));
  const std::string typed = model_field + field(5, x_fields + field(5, field(6, bytes_of<float>({1, 2})))) +
                            field(5, ids_fields + field(5, field(3, "\x01"))) + field(6, field(1, "totals"));
  CHECK(client.call("ModelInfer", typed).body == start + totals + field(6, bytes_of<float>({73})));
  CHECK(metric(server.port, R"(mind_requests_total{protocol="grpc",status="200"})") == 2);
}

TEST_CASE("grpc: a faulty request gets its cause") {
  const Server server(lookup(), {.grpc_port = 0, .max_request_mb = 1});
  Grpc client(server.grpc_port().value());
  std::string empty_inputs;
  for (int i = 0; i <= 1 << 16; ++i) empty_inputs += field(5, "");
  const auto only = [](const std::string& input, const std::string& raw) {
    return model_field + field(5, input) + raw;
  };
  const std::pair<std::string, const char*> faults[] = {
      {raw_row(1).substr(0, 20), "no message of the protocol"},
      {empty_inputs, "more than 65536 fields"},
      {raw_row(1) + field(7, "x"), "2 inputs, but raw contents for 3"},
      {only(x_fields, field(7, "abc")), "needs 2 elements in 8 bytes, but has 3"},
      {only(x_fields + field(5, field(6, "abcd")), field(7, "abcdefgh")), "both contents and raw contents"},
      {only(x_fields, field(7, "abcdefgh")), "an input is missing: ids"},
      {only(tensor_fields("x", "BOOL", {1}), field(7, "\x02")), "neither 0 nor 1"},
      {only(tensor_fields("x", "INT8", {1}) + field(5, field(2, clients::varint(128))), ""),
       "holds 128, which is no INT8"},
      {only(tensor_fields("x", "FP32", std::vector<int64_t>(33, 1)), ""), "more than 32 axes"},
      {only(tensor_fields(std::string(20'000, '\xff'), "FP32", {0}), ""), "there is no input"},
      {raw_row(1) + field(6, field(1, "rows") + field(2, field(1, "classification"))), "'classification'"},
      {raw_row(1, 3), "out of range"}};
  for (const auto& [message, cause] : faults)
    check_refused(client.call("ModelInfer", message), invalid_argument, cause);
  check_refused(client.call("ModelInfer", raw_row(1) + field(3, std::string(1 << 20, ' '))), exhausted,
                "larger than max");
  CHECK(client.call("ModelInfer", raw_row(1)).status == 0);
}

TEST_CASE("grpc: it shares the queue with HTTP, and stopping answers what is in flight") {
  ServerOptions options = patient(8);
  options.grpc_port = 0;
  options.max_queue_length = 2;
  Server server(lookup(), options);
  const auto infer = [&] { return Grpc(server.grpc_port().value()).call("ModelInfer", raw_row(5)); };
  auto first = std::async(std::launch::async, infer), second = post_later(server.port, one_row(2));
  wait_for_queue(server.port, 2);
  check_refused(infer(), exhausted, "the queue is full");
  server.stop();
  CHECK(first.get().body.ends_with(bytes_of<float>({35})));
  CHECK(data_of(second.get()) == "32");
}

TEST_CASE("grpc: a token guards all but the health of the server") {
  const Server server(lookup(), {.grpc_port = 0, .token = "s3cret"});
  Grpc client(server.grpc_port().value());
  CHECK(client.call("ServerReady").body == yes);
  for (const char* method : {"ServerMetadata", "ModelReady", "ModelMetadata", "ModelInfer"}) {
    check_refused(client.call(method, raw_row(1)), unauthenticated, "needs the header");
    check_refused(client.call(method, raw_row(1), "Bearer other"), unauthenticated, "the token is wrong");
    CHECK(client.call(method, raw_row(1), "Bearer s3cret").status == 0);
  }
}

}  // namespace
#endif

// The protocol over HTTP, and its limits.
#include <zlib.h>

#include "serve/settings.h"
#include "served.h"

namespace {

using namespace mind;
using namespace served;
using clients::bytes_of;
using clients::Http;

std::string json_length(const std::string& json) {
  return "Inference-Header-Content-Length: " + std::to_string(json.size()) + "\r\n";
}

TensorProgram echo(DType dtype) {
  return {[](const Tensor& x) { return x; }, {{"x", dtype, {"n"}}}};
}

TEST_CASE("http: health and metadata") {
  const Server server;
  Http client(server.port);
  for (const char* path :
       {"/v2/health/live", "/v2/health/ready", "/v2/models/model/ready", "/v2/models/model/versions/1/ready"}) {
    const Answer answer = client.get(path);
    CHECK_MESSAGE((answer.status == 200 && answer.body.empty()), path);
  }
  CHECK(client.get("/v2").body.ends_with(R"(,"extensions":["binary_tensor_data"]})"));
  CHECK(client.get("/v2/models/model").body ==
        R"({"name":"model","versions":["1"],"platform":"mind","inputs":[{"name":"x","datatype":"FP32","shape":[-1,2]},)"
        R"({"name":"ids","datatype":"INT64","shape":[-1]}],"outputs":[{"name":"rows","datatype":"FP32",)"
        R"("shape":[-1,2]},{"name":"totals","datatype":"FP32","shape":[-1]}]})");
  check_refused(client.get("/v2/models/other"), 404, R"({"error":"there is no model 'other', only 'model'"})");
  check_refused(client.get("/v2/models/model/versions/2/ready"), 404, "no version '2'");
  check_refused(client.get("/v2/models/model/config"), 404, "nothing at /v2/models/model/config");
  check_refused(client.get(infer_path), 405, "takes POST");
  check_refused(client.post("/v2", "{}"), 405, "takes GET");
}

TEST_CASE("http: inputs and outputs are JSON or binary, each as it is asked") {
  const Server server;
  const std::string ids = input("ids", "INT64", "2", "2,0.0");
  for (const char* data : {"1,2.5,3,4", "[1,2.5],[3,4]"}) {
    CHECK(
        server.post(request({ids, input("x", "FP32", "2,2", data)}, R"(,"id":"é\"")")).body ==
        R"({"model_name":"model","model_version":"1","id":"é\"","outputs":[{"name":"rows","datatype":"FP32",)"
        R"("shape":[2,2],"data":[51,62.5,13,24]},{"name":"totals","datatype":"FP32","shape":[2],"data":[113.5,37]}]})");
  }
  const std::string json =
      request({R"({"name":"x","datatype":"FP32","shape":[2,2],"parameters":{"binary_data_size":16}})", ids},
              R"(,"parameters":{"binary_data_output":true},)"
              R"("outputs":[{"name":"totals"},{"name":"rows","parameters":{"binary_data":false}}])");
  const Answer answer = server.post(json + bytes_of<float>({1, 2, 3, 4}), json_length(json));
  const std::string expected =
      R"({"model_name":"model","model_version":"1","outputs":[{"name":"totals","datatype":"FP32","shape":[2],)"
      R"("parameters":{"binary_data_size":8}},{"name":"rows","datatype":"FP32","shape":[2,2],"data":[51,62,13,24]}]})";
  CHECK(answer.body == expected + bytes_of<float>({113, 37}));
  CHECK(answer.header("Inference-Header-Content-Length") == std::to_string(expected.size()));
}

TEST_CASE("http: JSON carries each value of a dtype, and no other") {
  const Runtime runtime(checks::interpreter());
  const std::tuple<DType, const char*, std::string, const char*> cases[] = {
      {bool_, "BOOL", "true,false,true", "1"},
      {i8, "INT8", "-128,0,127", "128"},
      {u16, "UINT16", "0,1,65535", "-1"},
      {i32, "INT32", "-2147483648,0,2147483647", "1.5"},
      {i64, "INT64", "-9223372036854775808,0,9223372036854775807", "9223372036854775808"},
      {u64, "UINT64", "0,1,18446744073709551615", "18446744073709551616"},
      {f32, "FP32", "-0.0,1.40129846e-45,3.40282347e+38", "1e39"},
      {f32, "FP32", R"("NaN","Infinity","-Infinity")", R"("1")"},
      {f64, "FP64", "0.10000000000000001,4.9406564584124654e-324,-1.7976931348623157e+308", "null"}};
  for (const auto& [dtype, datatype, taken, refused] : cases) {
    const Server server(echo(dtype));
    CHECK(data_of(server.post(request({input("x", datatype, "3", taken)}))) == taken);
    check_refused(server.post(request({input("x", datatype, "1", refused)})), 400, "element 0 of input 'x' is no");
  }
  const Server halves(echo(f16));
  check_refused(halves.post(request({input("x", "FP16", "1", "1")})), 400, "only travel as binary");
  const std::string json =
      request({R"({"name":"x","datatype":"FP16","shape":[1],"parameters":{"binary_data_size":2}})"},
              R"(,"parameters":{"binary_data_output":true})");
  CHECK(halves.post(json + "ab", json_length(json)).body.ends_with("}ab"));
  CHECK_FAILS(Server(echo(f8e4m3)), DTypeError, "no datatype for x: f8e4m3[n]");
}

TEST_CASE("http: a faulty request gets its cause, and its connection goes on") {
  const Server server(lookup({{"batch", 2}}));
  const std::string x = input("x", "FP32", "1,2", "1,2"), ids = input("ids", "INT64", "1", "0");
  const std::pair<std::string, const char*> faults[] = {
      {R"({"inputs":[)", "not JSON: parse error at line 1, column 12"},
      {"[]", "must be a JSON object"},
      {"{}", "the request has no 'inputs'"},
      {R"({"inputs":{}})", "'inputs' must be a JSON array"},
      {request({"1"}), "an input has no 'name'"},
      {request({R"({"name":"x","shape":[1,2]})"}), "input 'x' has no 'datatype'"},
      {request({x}), "an input is missing: ids: i64[batch]"},
      {request({x, ids, x}), "an input is repeated: x"},
      {request({x, input("id", "INT64", "1", "0")}), "no input 'id'; the inputs are x: f32[batch, 2], ids: i64[batch]"},
      {request({x, input("a\\u0000b", "INT64", "1", "0")}), "no input 'a?b'; the inputs"},
      {request({x, input("ids", "INT32", "1", "0")}), "takes ids: i64[batch], not ids: i32[1]"},
      {request({x, input("ids", "BYTES", "1", "0")}), "the datatype 'BYTES', which is none of BOOL"},
      {request({input("x", "FP32", "2", "1,2"), ids}), "takes x: f32[batch, 2], not x: f32[2]"},
      {request({x, input("ids", "INT64", "2", "0,0")}), "since batch is 1 elsewhere"},
      {request({x, input("ids", "INT64", "-1", "0")}), "cannot have the shape [-1]"},
      {request({input("x", "FP32", "4294967296,4294967296", ""), ids}), "cannot have the shape"},
      {request({input("x", "FP32", "1,2", "1,2,3"), ids}), "needs 2 elements, but has 3"},
      {request({input("x", "FP32", "1,2", "[1],[2]"), ids}), "flat, or nested as its shape [1, 2] is"},
      {request({input("x", "FP32", "3,2", "1,2,3,4,5,6"), input("ids", "INT64", "3", "0,0,0")}), "its bound of 2"},
      {one_row(1, 3), "take: an index is out of range"},
      {request({x, ids}, R"(,"outputs":[{"name":"y"}])"), "no output 'y'; the outputs are rows, totals"},
      {request({x, ids}, R"(,"outputs":[{"name":"rows"},{"name":"rows"}])"), "output 'rows' is repeated"},
      {request({x, ids}, R"(,"outputs":[{"name":"rows","parameters":{"classification":1}}])"), "'classification'"},
      {std::string(41, '['), "nested more than 40 deep"},
      {request({input("x", "FP32", "1,2", std::string(1 << 22, ','))}), "more than 4194304 values"}};
  Http client(server.port);
  for (const auto& [body, cause] : faults) check_refused(client.post(infer_path, body), 400, cause);

  const std::string json =
      request({x, R"({"name":"ids","datatype":"INT64","shape":[1],"parameters":{"binary_data_size":8}})"});
  const std::string zero(8, '\0');
  check_refused(client.post(infer_path, json + "1234", json_length(json)), 400, "claims 8 bytes, but only 4 follow");
  check_refused(client.post(infer_path, json + zero + "!", json_length(json)), 400, "1 bytes after the JSON");
  check_refused(client.post(infer_path, json, json_length(json + zero)), 400, "but the body has");
  CHECK(data_of(client.post(infer_path, one_row(1))) == "31");
  CHECK(metric(server.port, R"(mind_requests_total{protocol="http",status="400"})") == std::size(faults) + 3);
  CHECK(metric(server.port, R"(mind_request_seconds_bucket{le="+Inf"})") == 1);
}

std::string deflated(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
  return packed.substr(0, size);
}

Answer send_raw(const Server& server, const std::string& headers, const std::string& body = "") {
  Http client(server.port);
  client.send("POST " + infer_path + " HTTP/1.1\r\n" + headers + "\r\n" + body);
  return client.receive();
}

TEST_CASE("http: a body has a limit, whether it is plain, chunked or compressed") {
  const Server server(lookup(), {.max_request_mb = 1});
  const auto chunked = [&](const std::string& body) {
    return send_raw(server, "Transfer-Encoding: chunked\r\n",
                    support::text("{:x}\r\n{}\r\n0\r\n\r\n", body.size(), body));
  };
  std::string body = one_row(1);
  body.resize(1 << 20, ' ');
  for (const int status : {200, 413}) {
    for (const Answer& answer :
         {server.post(body), chunked(body), server.post(deflated(body), "Content-Encoding: deflate\r\n")}) {
      check_refused(answer, status, status == 200 ? "[31]" : "larger than 1 MiB");
    }
    body += ' ';
  }
  check_refused(send_raw(server, "Content-Length: 1000000000000\r\n"), 413, "larger than 1 MiB");
  check_refused(send_raw(server, "Content-Length: 1x\r\n"), 400, "one whole number");
  check_refused(send_raw(server, "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n"), 400, "either");
  check_refused(send_raw(server, ""), 400, "no body");
  std::string headers;
  while (headers.size() < 70'000) headers += "Filler: some text\r\n";
  check_refused(send_raw(server, headers), 413, "too long headers");
  // What clients send by default changes nothing.
  CHECK(data_of(server.post(one_row(2),
                            "Content-Type: multipart/form-data; boundary=x\r\nAccept-Encoding: gzip, br\r\n"
                            "Range: bytes=0-1\r\n")) == "32");
}

TEST_CASE("http: the body of a refused request is never taken for another request") {
  const Server server;
  Http client(server.port);
  const Answer refused = client.post("/nowhere", "GET /v2 HTTP/1.1\r\n\r\n");
  CHECK((refused.status == 404 && refused.header("Connection") == "close"));
  CHECK(client.receive().status == -1);

  Http eager(server.port);
  eager.send("GET /v2 HTTP/1.1\r\n\r\nGET /nowhere HTTP/1.1\r\n\r\nnonsense\r\n\r\n");
  for (const int status : {200, 404, 400, -1}) CHECK(eager.receive().status == status);
}

TEST_CASE("http: slow and surplus clients are turned away") {
  const Server hasty(lookup(), {.timeout_ms = 20});
  check_refused(send_raw(hasty, "Content-Length: 10\r\n", "{"), 503, "time ran out while the request arrived");

  const Server small(lookup(), {.max_connections = 1});
  auto first = std::make_unique<Http>(small.port);
  CHECK(first->get("/v2").status == 200);
  check_refused(small.post(one_row(1)), 503, "the server has 1 connections");
  first.reset();
  wait_until([&] { return small.post(one_row(1)).status == 200; });
}

TEST_CASE("http: a token guards all but the health of the server") {
  const Server server(lookup(), {.token = "s3cret"});
  CHECK(Http(server.port).get("/v2/health/ready").status == 200);
  for (const char* path : {"/v2", "/metrics", "/v2/models/model", "/v2/models/other/ready"}) {
    const Answer answer = Http(server.port).get(path);
    CHECK_MESSAGE((answer.status == 401 && answer.header("WWW-Authenticate") == "Bearer"), path);
  }
  for (const std::string wrong : {"Bearer s3cre", "Bearer s3crets", "Bearer S3cret", "Basic s3cret", "s3cret"}) {
    CHECK(server.post(one_row(1), "Authorization: " + wrong + "\r\n").status == 401);
  }
  CHECK(data_of(server.post(one_row(1), "authorization: bearer s3cret\r\n")) == "31");
}

TEST_CASE("server: an address beyond loopback needs a token or the opt-out") {
  CHECK_FAILS(Server(lookup(), {.host = "0.0.0.0"}), Error, "other machines could reach 0.0.0.0");
  CHECK_FAILS(serve::permitted_address({.host = "::"}), Error, "other machines could reach ::");
  CHECK_FAILS(serve::permitted_address({.host = "0"}), Error, "other machines could reach 0");
  CHECK(serve::permitted_address({.host = "0.0.0.0", .token = "t"}) == "0.0.0.0");
  CHECK(serve::permitted_address({.host = "::", .allow_unauthenticated = true}) == "::");
  CHECK(serve::permitted_address({.host = "127.1"}) == "127.0.0.1");
  CHECK(serve::permitted_address({.host = "::1"}) == "::1");
}

TEST_CASE("server: options that it can't follow are errors") {
  CHECK_FAILS(Server(lookup(), {.name = "a/b"}), Error, "no slash");
  CHECK_FAILS(Server(lookup(), {.token = "two words"}), Error, "the token may only hold");
  CHECK_FAILS(Server(lookup(), {.tls_key = "key.pem"}), Error, "a certificate and a key");
  CHECK_FAILS(Server(lookup(), {.tls_certificate = "absent.pem", .tls_key = "key.pem"}), Error, "No such file");
  CHECK_FAILS(Server(lookup(), {.max_batch_size = 0}), Error, "max_batch_size must be from 1");
  CHECK_FAILS(Server(lookup(), {.batch_wait_us = 5000, .timeout_ms = 5}), Error,
              "batch_wait_us must be from 0 to 4999");
  CHECK_FAILS(InferenceServer(lookup(), {.http_port = 65536}), Error, "http_port must be");
  const Server first;
  CHECK_FAILS(InferenceServer(lookup(), {.http_port = first.port}), Error, "Address already in use");
#ifndef MIND_HAS_GRPC
  CHECK_FAILS(InferenceServer(lookup(), {.grpc_port = 0}), Error, "install libgrpc++-dev");
#endif
}

}  // namespace

// The queue: which requests are joined, and what happens when it is full, slow or told to stop.
#include <atomic>

#include "served.h"

namespace {

using namespace mind;
using namespace served;

double runs_of(const Server& server) { return metric(server.port, "mind_batch_requests_count"); }

TEST_CASE("batching: requests are joined, each gets its own rows, and nothing is compiled for them") {
  Runtime runtime({.cache_mb = 0});
  const Server server(lookup(), patient(8));
  CHECK(server.says("batching  up to 8 rows of batch"));
  const uint64_t compiled = runtime.stats().kernels_compiled;
  std::vector<std::future<Answer>> answers;
  for (int client = 0; client < 5; ++client) answers.push_back(post_later(server.port, one_row(client, client % 3)));
  const Answer three =
      server.post(request({input("x", "FP32", "3,2", "1,2,3,4,5,6"), input("ids", "INT64", "3", "0,1,2")}));
  CHECK(data_of(three) == "11,22,33,44,55,66");
  for (int client = 0; client < 5; ++client) {
    CHECK(data_of(answers[client].get()) == std::to_string(client + 30 + 40 * (client % 3)));
  }
  CHECK(runs_of(server) == 1);
  CHECK(metric(server.port, "mind_batch_requests_sum") == 6);
  CHECK(runtime.stats().kernels_compiled == compiled);
}

TEST_CASE("batching: a request that finds no company runs after the wait") {
  const Server server(lookup(), {.batch_wait_us = 2000});
  CHECK(data_of(server.post(one_row(1))) == "31");
}

TEST_CASE("batching: a bad index fails its own request, and no other of its batch") {
  const Server server(lookup(), patient(8));
  std::vector<std::future<Answer>> answers;
  for (int client = 0; client < 8; ++client) {
    answers.push_back(post_later(server.port, one_row(client, client == 2 || client == 7 ? 99 : 0)));
  }
  for (int client = 0; client < 8; ++client) {
    const bool is_bad = client == 2 || client == 7;
    check_refused(answers[client].get(), is_bad ? 400 : 200,
                  is_bad ? "out of range" : support::text("[{}]", client + 30));
  }
}

TEST_CASE("batching: only requests whose other extents agree are joined") {
  const auto doubled = [](const Tensor& x) { return concat({x, -x}, 1).reshape({x.size(0) * 2, x.size(1)}); };
  const Server server({doubled, {{"x", i32, {"batch", "length"}}}}, patient(2));
  const auto row = [](const char* length, const char* data) { return request({input("x", "INT32", length, data)}); };
  auto first = post_later(server.port, row("1,2", "1,2")), other = post_later(server.port, row("1,1", "3"));
  wait_for_queue(server.port, 2);
  auto second = post_later(server.port, row("1,2", "4,5"));
  CHECK(data_of(server.post(row("1,1", "6"))) == "6,-6");
  CHECK(data_of(first.get()) == "1,2,-1,-2");
  CHECK(data_of(second.get()) == "4,5,-4,-5");
  CHECK(data_of(other.get()) == "3,-3");
  CHECK(runs_of(server) == 2);
}

TEST_CASE("batching: shapes that were not foreseen run alone") {
  const Server server({[](const Tensor& x) { return x + 1; }, {{"x", i32, {"batch"}}}}, patient(2));
  CHECK(server.says("compiled  for batch up to 64"));
  CHECK(data_of(server.post(request({input("x", "INT32", "0", "")}))).empty());
  const std::string ones = support::join(std::vector(65, 1), ","), twos = support::join(std::vector(65, 2), ",");
  CHECK(data_of(server.post(request({input("x", "INT32", "65", ones)}))) == twos);
}

TEST_CASE("batching: an axis gets the greatest bound that the model's tables allow") {
  const Tensor table = arange(100);
  const auto place = [&](const Tensor& x) { return x + table.slice(0, 0, x.size(1)); };
  CHECK(Server({place, {{"x", i64, {"batch", "length"}}}}).says("batch up to 64, length up to 64\nbatching  up to"));
}

TEST_CASE("batching: memory that is too small for the bounds names them, and one large request is only refused") {
  const Runtime runtime({.max_memory_mb = 8});
  const auto spread = [](const Tensor& x) { return sum(cumsum(x.expand({x.size(0), 1 << 16}), 1), 1); };
  CHECK_FAILS(Server({spread, {{"x", i32, {"batch", 1}}}}), LimitError, "that is for batch up to 64");
  const Server server({[](const Tensor& x) { return x.expand({x.size(0), 1 << 14}) + 1; }, {{"x", i32, {"n", 1}}}});
  const std::string many = support::join(std::vector(1000, 0), ",");
  check_refused(server.post(request({input("x", "INT32", "1000,1", many)})), 503, "max_memory_mb");
  CHECK(data_of(server.post(request({input("x", "INT32", "1,1", "1")}))).starts_with("2,2,"));
}

TEST_CASE("batching: a model that mixes its rows is never batched, and says why") {
  const Server server({[](const Tensor& x) { return x - min(x); }, {{"x", i32, {"batch"}}}}, patient(2));
  CHECK(server.says("batching  none: the operation Reduce reaches across the batch axis"));
  auto other = post_later(server.port, request({input("x", "INT32", "1", "100")}));
  CHECK(data_of(server.post(request({input("x", "INT32", "1", "7")}))) == "0");
  CHECK(data_of(other.get()) == "0");
}

TEST_CASE("batching: getting ready assigns nothing, and each request then assigns once") {
  const Tensor calls = zeros({}, i32);
  const auto count = [&](const Tensor& x) {
    calls.assign(calls + 1);
    return x + calls;
  };
  const Server server({count, {{"x", i32, {"batch"}}}});
  CHECK(server.says("none: the model assigns a tensor"));
  CHECK(calls.item<int>() == 0);
  for (const char* expected : {"11", "12"})
    CHECK(data_of(server.post(request({input("x", "INT32", "1", "10")}))) == expected);
}

TEST_CASE("batching: a model whose shapes depend on data is served as it comes") {
  const auto positive = [](const std::vector<Tensor>& inputs) {
    return std::vector{masked_select(inputs[0], inputs[0] > 0)};
  };
  const Server server(TensorProgram({positive, {{"x", i32, {"n"}}}, {{"y", i32, {"m"}}}}));
  CHECK(server.says("compiled  as requests come"));
  CHECK(data_of(server.post(request({input("x", "INT32", "3", "4,-1,2")}))) == "4,2");
}

TEST_CASE("batching: a full queue refuses at once, and stopping answers what is in flight") {
  ServerOptions options = patient(8);
  options.max_queue_length = 2;
  Server server(lookup(), options);
  auto first = post_later(server.port, one_row(1)), second = post_later(server.port, one_row(2));
  wait_for_queue(server.port, 2);
  check_refused(server.post(one_row(3)), 429, "the queue is full, with 2 requests");

  clients::Http idle(server.port), uploading(server.port);
  const std::string body = one_row(4);
  uploading.send(
      support::text("POST {} HTTP/1.1\r\nContent-Length: {}\r\nExpect: 100-continue\r\n\r\n", infer_path, body.size()));
  REQUIRE(uploading.receive().status == 100);
  const auto stopped = std::async(std::launch::async, [&] { server.stop(); });
  CHECK(data_of(first.get()) == "31");
  CHECK(data_of(second.get()) == "32");
  CHECK(idle.receive().status == -1);
  uploading.send(body);
  const Answer last = uploading.receive();
  CHECK((data_of(last) == "34" && last.header("Connection") == "close"));
  stopped.wait();
}

std::atomic<bool> is_held = false;

TEST_CASE("batching: a request's time runs out in the queue or in the model, and the server recovers") {
  const Runtime runtime({.device = "cpu"});
  const Kernel copy(+[](int* y, const int* x) {
    is_held.wait(true);
    *y = *x;
  });
  const TensorProgram program([&](const Tensor& x) { return copy({KernelOutput({1}, i32), x})[0]; }, {{"x", i32, {1}}});
  const Server server(program, {.timeout_ms = 50});
  const std::string seven = request({input("x", "INT32", "1", "7")});
  is_held = true;
  wait_until([&] { return server.post(seven).body.find("was being computed") != std::string::npos; });
  check_refused(server.post(seven), 503, "time ran out while the request waited in the queue; the limit is 50 ms");
  CHECK(metric(server.port, "mind_queue_length") == 0);
  is_held = false;
  is_held.notify_all();
  wait_until([&] { return data_of(server.post(seven)) == "7"; });
}

TEST_CASE("batching: under load no answer is lost or crossed, and no tensor is left over") {
  const Server server;
  const double bytes = metric(server.port, "mind_tensor_bytes");
  std::vector<std::future<int>> clients;
  for (int client = 0; client < 16; ++client) {
    clients.push_back(std::async(std::launch::async, [&server, client] {
      clients::Http connection(server.port);
      int right = 0;
      for (int first = client * 50; first < client * 50 + 50; ++first) {
        right += data_of(connection.post(infer_path, one_row(first))) == std::to_string(first + 30) ? 1 : 0;
      }
      return right;
    }));
  }
  for (std::future<int>& right : clients) CHECK(right.get() == 50);
  CHECK(metric(server.port, "mind_batch_requests_sum") == 800);
  CHECK(metric(server.port, "mind_tensor_bytes") == bytes);
}

}  // namespace

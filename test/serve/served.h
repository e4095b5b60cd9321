// A small model behind a server, and what the tests ask of it.
#pragma once

#include <future>
#include <thread>

#include "clients.h"
#include "support/format.h"
#include "tensor/checks.h"

namespace served {

using clients::Answer;

inline const std::string infer_path = "/v2/models/model/infer";

/// `rows` is `x` plus the rows of a table that `ids` picks, and `totals` has the sum of each.
inline mind::TensorProgram lookup(const std::map<std::string, int64_t>& bounds = {}) {
  using namespace mind;
  const Tensor table = tensor({{10.0, 20.0}, {30.0, 40.0}, {50.0, 60.0}});
  const auto function = [table](const Tensor& x, const Tensor& ids) {
    const Tensor rows = x + take(table, ids);
    return std::tuple(rows, sum(rows, 1));
  };
  return {
      function, {{"x", f32, {"batch", 2}}, {"ids", i64, {"batch"}}}, {.outputs = {"rows", "totals"}, .bounds = bounds}};
}

inline std::string input(std::string_view name, std::string_view datatype, std::string_view shape,
                         std::string_view data) {
  return mind::support::text(R"({{"name":"{}","datatype":"{}","shape":[{}],"data":[{}]}})", name, datatype, shape,
                             data);
}

/// `more` has further members, each after a comma.
inline std::string request(const std::vector<std::string>& inputs, const std::string& more = "") {
  return R"({"inputs":[)" + mind::support::join(inputs, ",") + ']' + more + '}';
}

/// For `lookup`: one row of [first, 0], whose total is `first + 30 + 40 * id`.
inline std::string one_row(int first, int id = 0) {
  return request(
      {input("x", "FP32", "1,2", std::to_string(first) + ",0"), input("ids", "INT64", "1", std::to_string(id))},
      R"(,"outputs":[{"name":"totals"}])");
}

/// Of the first output, or else the whole body.
inline std::string data_of(const Answer& answer) {
  const size_t start = answer.body.find(R"("data":[)");
  if (answer.status != 200 || start == std::string::npos) return answer.body;
  return answer.body.substr(start + 8, answer.body.find(']', start) - start - 8);
}

inline void check_refused(const Answer& answer, int status, const std::string& cause) {
  INFO(answer.status, " ", answer.body, "; expected ", status, " ", cause);
  CHECK((answer.status == status && answer.body.find(cause) != std::string::npos));
}

/// Zero if it is absent.
inline double metric(int port, const std::string& name) {
  const std::string text = clients::Http(port).get("/metrics").body;
  const size_t line = text.find('\n' + name + ' ');
  return line == std::string::npos ? 0 : std::stod(text.substr(line + name.size() + 2));
}

/// Fails after a minute.
inline void wait_until(const std::function<bool()>& holds) {
  for (int round = 0; !holds(); ++round) {
    REQUIRE(round < 60'000);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

inline void wait_for_queue(int port, int length) {
  wait_until([&] { return metric(port, "mind_queue_length") == length; });
}

inline std::future<Answer> post_later(int port, const std::string& body, const std::string& path = infer_path) {
  return std::async(std::launch::async, [=] { return clients::Http(port).post(path, body); });
}

/// On a free port.
struct Server : mind::InferenceServer {
  explicit Server(const mind::TensorProgram& program = lookup(), mind::ServerOptions options = {})
      : InferenceServer(program, (options.http_port = 0, options)) {}

  Answer post(const std::string& body, const std::string& headers = "") const {
    return clients::Http(port).post(infer_path, body, headers);
  }
  bool says(const std::string& part) const { return description().find(part) != std::string::npos; }

  const int port = http_port().value();
};

/// Only a full batch or the server's end makes the model run.
inline mind::ServerOptions patient(int64_t rows) {
  return {.max_batch_size = rows, .batch_wait_us = 600'000'000, .timeout_ms = 900'000};
}

}  // namespace served

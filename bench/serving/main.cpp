// A server under load from 64 clients on loopback, all in this process. Each client has a connection of its own, and
// sends its next request, of one row, once it has the answer. Every answer is compared with what the program gives.
//
//   mind_serving [http|grpc]
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <thread>

#include "clients.h"
#include "mind/mind.h"
#include "network.h"

namespace {

using namespace mind;
using clients::field;
using Clock = std::chrono::steady_clock;

constexpr int client_count = 64, request_count = 10'000;

/// All requests differ, and so do their answers.
struct Workload {
  Workload(const char* title, const TensorProgram& model) : name(title), program(model) {
    const TensorSpec& spec = program.inputs()[0];
    for (const AxisSpec& axis : spec.shape) shape.push_back(axis.is_dynamic() ? 1 : axis.extent);
    for (int i = 0; i < request_count; ++i) {
      const Tensor row = (rand(shape) * (spec.dtype == u8 ? 255 : 1)).cast(spec.dtype).realize();
      inputs.push_back(clients::bytes_of(to_bytes(row)));
      outputs.push_back(clients::bytes_of(to_bytes(program({row})[0])));
    }
  }

  const char* datatype() const { return program.inputs()[0].dtype == u8 ? "UINT8" : "FP32"; }

  const char* name;
  TensorProgram program;
  std::vector<int64_t> shape;
  std::vector<std::string> inputs, outputs;
};

enum class Outcome : uint8_t { lost, wrong, refused, right };
/// Sends a request by its number.
using Client = std::function<Outcome(int)>;

Outcome judge(const clients::Answer& answer, int ok, int overloaded, const std::string& id, const std::string& bytes) {
  if (answer.status != ok) return answer.status == overloaded ? Outcome::refused : Outcome::lost;
  return answer.body.find(id) != std::string::npos && answer.body.ends_with(bytes) ? Outcome::right : Outcome::wrong;
}

Client http_client(const InferenceServer& server, const Workload& work) {
  std::string shape;
  for (const int64_t extent : work.shape) shape += (shape.empty() ? "" : ",") + std::to_string(extent);
  const std::string rest = R"(,"parameters":{"binary_data_output":true},"inputs":[{"name":"images","datatype":")" +
                           std::string(work.datatype()) + R"(","shape":[)" + shape +
                           R"(],"parameters":{"binary_data_size":)" + std::to_string(work.inputs[0].size()) + "}}]}";
  return [&work, rest, connection = clients::Http(server.http_port().value())](int i) mutable {
    const std::string id = R"("id":")" + std::to_string(i) + '"', json = '{' + id + rest;
    const std::string header = "Inference-Header-Content-Length: " + std::to_string(json.size()) + "\r\n";
    return judge(connection.post("/v2/models/model/infer", json + work.inputs[i], header), 200, 429, id,
                 work.outputs[i]);
  };
}

#ifdef MIND_HAS_GRPC
Client grpc_client(const InferenceServer& server, const Workload& work) {
  const std::string start = field(1, "model") + field(5, clients::tensor_fields("images", work.datatype(), work.shape));
  clients::Grpc channel(server.grpc_port().value());
  channel.call("ServerReady");  // connects
  return [&work, start, channel](int i) mutable {
    const std::string id = field(3, std::to_string(i));
    return judge(channel.call("ModelInfer", start + id + field(7, work.inputs[i])), 0, 8, id, work.outputs[i]);
  };
}
#endif

struct Protocol {
  const char* name;
  ServerOptions options;
  Client (*connect)(const InferenceServer&, const Workload&);
};

Protocol protocol_named(const std::string& name) {
  if (name == "http") return {"HTTP", {.http_port = 0}, http_client};
#ifdef MIND_HAS_GRPC
  if (name == "grpc") return {"gRPC", {.grpc_port = 0}, grpc_client};
#endif
  throw Error("the protocol must be http or, in a build with gRPC, grpc");
}

struct Round {
  std::vector<Outcome> outcomes = std::vector(request_count, Outcome::lost);
  std::vector<double> seconds = std::vector(request_count, 0.0);
  /// Of right answers.
  double per_second = 0;

  long count(Outcome outcome) const { return std::ranges::count(outcomes, outcome); }
  double milliseconds(Outcome outcome, double percent) const {
    ProgramTiming timing;
    for (int i = 0; i < request_count; ++i) {
      if (outcomes[i] == outcome) timing.calls.push_back(seconds[i]);
    }
    return timing.calls.empty() ? 0 : timing.percentile(percent) * 1e3;
  }
};

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// Throws unless each request gets its right answer or, where that is allowed, a refusal.
Round run_round(std::span<Client> clients, bool may_refuse = false) {
  Round round;
  std::atomic<int> next = 0;
  const Clock::time_point start = Clock::now();
  std::vector<std::jthread> threads;
  for (Client& client : clients) {
    threads.emplace_back([&] {
      for (int i = 0; (i = next++) < request_count;) {
        const Clock::time_point sent = Clock::now();
        round.outcomes[i] = client(i);
        round.seconds[i] = seconds_since(sent);
      }
    });
  }
  threads.clear();
  round.per_second = static_cast<double>(round.count(Outcome::right)) / seconds_since(start);
  const long faults = request_count - round.count(Outcome::right) - (may_refuse ? round.count(Outcome::refused) : 0);
  if (faults > 0) throw Error(std::to_string(faults) + " requests were lost, refused or wrongly answered");
  return round;
}

struct Setup {
  Setup(const Protocol& protocol, const Workload& work, const TensorProgram& program, const ServerOptions& options)
      : server(program, options) {
    for (int i = 0; i < client_count; ++i) clients.push_back(protocol.connect(server, work));
  }

  InferenceServer server;
  std::vector<Client> clients;
};

/// With kernels for exactly one row, which serve one faster than those for any batch do.
TensorProgram for_one_row(const TensorProgram& program) {
  return {
      [program](const Tensor& x) { return program.forward({x}); }, {program.inputs()[0]}, {.bounds = {{"batch", 1}}}};
}

Round median_of(std::vector<Round> rounds) {
  std::ranges::sort(rounds, {}, &Round::per_second);
  return rounds[rounds.size() / 2];
}

void compare_batching(const Protocol& protocol, const Workload& work) {
  Setup alone(protocol, work, for_one_row(work.program), protocol.options);
  Setup joined(protocol, work, work.program, protocol.options);
  std::vector<Round> without, with;
  for (int round = 0; round < 3; ++round) {
    without.push_back(run_round(alone.clients));
    with.push_back(run_round(joined.clients));
  }
  const Round slow = median_of(without), fast = median_of(with);
  std::printf("%s, %s: %.0f/s alone, %.0f/s batched (%.2f x), then in %.2f ms at the median and %.2f ms at 99%%\n",
              protocol.name, work.name, slow.per_second, fast.per_second, fast.per_second / slow.per_second,
              fast.milliseconds(Outcome::right, 50), fast.milliseconds(Outcome::right, 99));
}

double resident_mib() {
  size_t total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return static_cast<double>(resident * sysconf(_SC_PAGESIZE)) / 0x1p20;
}

void watch_memory(const Protocol& protocol, const Workload& work) {
  Setup setup(protocol, work, work.program, protocol.options);
  std::printf("%s, %s: resident MiB after each round:", protocol.name, work.name);
  for (int round = 0; round < 10; ++round) {
    run_round(setup.clients);
    std::printf(" %.1f", resident_mib());
  }
  std::printf("\n");
}

void overload(const Protocol& protocol, const Workload& work) {
  ServerOptions options = protocol.options;
  options.max_queue_length = 8;
  Setup setup(protocol, work, work.program, options);
  const std::span few = std::span(setup.clients).first(options.max_queue_length);
  const Round before = run_round(few), during = run_round(setup.clients, true), after = run_round(few);
  std::printf("%s, %s, a queue of 8: %ld refused, in %.2f ms at the median and %.2f ms at 99%%; ", protocol.name,
              work.name, during.count(Outcome::refused), during.milliseconds(Outcome::refused, 50),
              during.milliseconds(Outcome::refused, 99));
  std::printf("%.0f/s answered meanwhile; 8 clients get %.0f/s before and %.0f/s after\n", during.per_second,
              before.per_second, after.per_second);
}

TensorProgram perceptron() {
  const nn::Linear first(784, 1024), second(1024, 1024), last(1024, 10);
  return {[=](const Tensor& x) { return last(relu(second(relu(first(x))))); }, {{"images", f32, {"batch", 784}}}};
}

}  // namespace

int main(int argc, char** argv) try {
  const Protocol protocol = protocol_named(argc > 1 ? argv[1] : "http");
  const Workload dense("perceptron", perceptron()), demo("demo", Network().program());
  for (const Workload* work : {&dense, &demo}) compare_batching(protocol, *work);
  watch_memory(protocol, dense);
  overload(protocol, dense);
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "mind_serving: %s\n", error.what());
  return 1;
}

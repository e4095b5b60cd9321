// `mindc serve`, as a process of its own.
#include <csignal>
#include <cstdio>

#include "served.h"
#include "support/file.h"

namespace {

using namespace mind;
using namespace served;

constexpr const char* scaling_source = R"(
param w: Tensor<f32, 1> = 2.0
fn forward(x: Tensor<f32, ?, 1>) -> Tensor<f32, ?, 1> { x * w }
fn keep(x: Tensor<f32, ?, 1>) -> Tensor<f32, ?, 1> {
    save("kept.safetensors", x)
    x
}
@grad
fn step(x: Tensor<f32, ?, 1>) -> f32 {
    let loss = sum(forward(x))
    w -= grad(loss, w)
    loss
}
)";

/// Runs a line of `sh` in a folder with scale.mind, until it says that it is ready, or ends.
class Command {
 public:
  explicit Command(const std::string& line) {
    support::write_file(at("scale.mind"), scaling_source);
    const std::string script =
        support::text("cd '{}' && PATH='{}':$PATH && echo $$ && exec 2>&1 && {}", at("").native(),
                      std::filesystem::path(MINDC).parent_path().native(), line);
    pipe_ = popen(script.c_str(), "r");
    REQUIRE(pipe_ != nullptr);
    for (int letter = 0; !output.ends_with("\nready\n") && (letter = std::fgetc(pipe_)) != EOF;) {
      output += static_cast<char>(letter);
    }
  }
  Command(const Command&) = delete;
  ~Command() {
    if (pipe_ != nullptr) terminate();
  }

  std::filesystem::path at(const char* name) const { return folder_.path() / name; }
  bool says(const std::string& part) const { return output.find(part) != std::string::npos; }
  int port() const {
    REQUIRE_MESSAGE(says("127.0.0.1:"), output);
    return std::stoi(output.substr(output.find("127.0.0.1:") + 10));
  }

  /// Gives the exit status.
  int terminate() {
    if (says("\nready\n")) kill(std::stoi(output), SIGTERM);
    const int status = pclose(std::exchange(pipe_, nullptr));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string output;

 private:
  support::TemporaryDirectory folder_;
  std::FILE* pipe_ = nullptr;
};

const std::string serve_scale = "exec mindc serve scale.mind --http-port 0 ";
const std::string scale_path = "/v2/models/scale/infer", three = request({input("x", "FP32", "1,1", "3")});

TEST_CASE("mindc serve names the model after its file, and finishes its requests on SIGTERM") {
  Command command(serve_scale + "--batch-wait-us 600000000 --timeout-ms 900000");
  CHECK_MESSAGE(command.says("batching  up to 64 rows"), command.output);
  std::future<Answer> answer = post_later(command.port(), three, scale_path);
  wait_for_queue(command.port(), 1);
  CHECK(command.terminate() == 0);
  CHECK(data_of(answer.get()) == "6");
}

TEST_CASE("mindc serve takes its token from a file or a variable") {
  for (const std::string& line : {"printf 'abc\\r\\n' >token && " + serve_scale + "--name m --token-file token",
                                  "export MIND_SERVE_TOKEN=abc && " + serve_scale + "--name m"}) {
    const Command command(line);
    CHECK(!command.says("abc"));
    CHECK(clients::Http(command.port()).post("/v2/models/m/infer", three).status == 401);
    CHECK(data_of(clients::Http(command.port()).post("/v2/models/m/infer", three, "Authorization: Bearer abc\r\n")) ==
          "6");
  }
}

TEST_CASE("mindc serve neither batches nor rehearses a function that trains or saves") {
  const Command training(serve_scale + "--function step");
  CHECK_MESSAGE(training.says("batching  none: the model assigns a tensor"), training.output);
  for (const char* loss : {"6", "-3"}) CHECK(data_of(clients::Http(training.port()).post(scale_path, three)) == loss);

  const Command saving(serve_scale + "--function keep --allow filewrite");
  CHECK_MESSAGE(saving.says("batching  none"), saving.output);
  CHECK(!exists(saving.at("kept.safetensors")));
  CHECK(data_of(clients::Http(saving.port()).post(scale_path, three)) == "3");
  CHECK(exists(saving.at("kept.safetensors")));
}

TEST_CASE("mindc serve says what keeps it from starting") {
  const std::tuple<std::string, int, const char*> faults[] = {
      {serve_scale + "--host 0.0.0.0", 1, "other machines could reach 0.0.0.0"},
      {": >token && " + serve_scale + "--token-file token", 1, "token holds no token"},
      {serve_scale + "--token-file absent", 1, "cannot read absent: No such file"},
      {serve_scale + "--tls-key key.pem", 2, "--tls-certificate"},
      {serve_scale + "--max-batch-size 0", 2, "at least 1"},
      {"cp \"$(command -v mindc)\" . && exec ./mindc serve scale.mind", 1, "libcpp-httplib-dev"}};
  for (const auto& fault : faults) {
    Command command(std::get<0>(fault));
    CHECK_MESSAGE((command.terminate() == std::get<1>(fault) && command.says(std::get<2>(fault))), command.output);
  }
}

TEST_CASE("mindc itself needs none of the server's libraries") {
  const Command command("LD_TRACE_LOADED_OBJECTS=1 mindc");
  CHECK(command.says("libc.so"));
  for (const char* library : {"grpc", "httplib", "libssl"}) CHECK(!command.says(library));
}

}  // namespace

#include "startup.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <sstream>

#include "files.h"

namespace mind::bench {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot create " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "mind-bench-XXXXXX";
};

void run_printer(const std::string& cache, const std::string& output) {
  std::string program = std::filesystem::read_symlink("/proc/self/exe"), option = print_product_option;
  std::string setting = "MIND_CACHE_DIR=" + cache;
  std::vector<char*> arguments = {program.data(), option.data(), nullptr}, environment = {setting.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("MIND_CACHE_DIR=")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  int status = posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0 || waitpid(child, &status, 0) < 0 || status != 0) throw Error(program + " " + option + " failed");
}

}  // namespace

Tensor small_product() {
  const Tensor a = tensor({{1.F, 2.F}, {3.F, 4.F}});
  return matmul(a, a);
}

Workload startup(bool warm) {
  const auto folder = std::make_shared<TemporaryFolder>();
  const auto runs = std::make_shared<int>();
  const auto call = [=] { run_printer(*folder / std::to_string(warm ? 0 : ++*runs), *folder / "output"); };
  const auto results = [=] {
    call();
    const Tensor product = small_product();
    std::ostringstream expected;
    expected << product << '\n';
    const std::string printed = read_file(*folder / "output");
    if (printed != expected.str()) throw Error("the process printed " + printed);
    return Tensors{product};
  };
  call();
  return {.call = call, .results = results};
}

}  // namespace mind::bench

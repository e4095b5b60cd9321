#include <semaphore.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "printing.h"
#include "serve.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/format.h"

namespace mindc {
namespace {

using namespace mind;

std::string read_token(const std::string& path) {
  if (path.empty()) return support::environment("MIND_SERVE_TOKEN").value_or("");
  std::optional<std::string> token = support::read_file(path);
  if (!token) support::fail<Error>("cannot read {}: {}", path, std::strerror(errno));
  token->erase(token->find_last_not_of(" \t\r\n") + 1);
  if (token->empty()) support::fail<Error>("{} holds no token", path);
  return *token;
}

InferenceServer start(const TensorProgram& program, const ServerOptions& options) {
  const Progress progress("Compiling");
  return InferenceServer(program, options);
}

sem_t told_to_stop;

/// Once each: the same signal again ends the process at once.
void catch_stopping_signals() {
  sem_init(&told_to_stop, 0, 0);
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { sem_post(&told_to_stop); };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT}) sigaction(signal, &action, nullptr);
}

}  // namespace

void serve(const Arguments& arguments, TensorProgram (*load)(const Arguments&)) {
  ServerOptions options = arguments.server;
  options.name = arguments.name.empty() ? std::filesystem::path(arguments.model).stem().native() : arguments.name;
  options.token = read_token(arguments.token_file);
  const InferenceServer server = start(load(arguments), options);
  catch_stopping_signals();
  std::istringstream description(server.description());
  for (std::string line; std::getline(description, line);) print_line(line);
  std::cout << "ready\n" << std::flush;
  while (sem_wait(&told_to_stop) != 0) continue;
}

}  // namespace mindc

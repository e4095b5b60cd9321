#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <sstream>

#include <poll.h>
#include <sys/syscall.h>
#include "mind/error.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/format.h"

namespace mind::support {
namespace {

std::optional<std::filesystem::path> executable(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || access(path.c_str(), X_OK) != 0) return std::nullopt;
  return std::filesystem::absolute(path);
}

/// A group of its own lets us kill the program's children too, but keeps the terminal's signals from it.
pid_t spawn(const std::vector<std::string>& command, int output, bool in_own_group) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // An ignored SIGCHLD is inherited, and would keep a compiler's driver from waiting for its own children.
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | (in_own_group ? POSIX_SPAWN_SETPGROUP : 0));

  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail<Error>("cannot run {}: {}", command[0], std::strerror(error));
  return child;
}

/// Whether it has ended. That leaves it to be reaped, so its number is not yet another's.
bool has_ended(pid_t child) {
  siginfo_t found = {};
  return waitid(P_PID, child, &found, WEXITED | WNOHANG | WNOWAIT) < 0 ? errno != EINTR : found.si_pid != 0;
}

void kill_when_due(pid_t child, const Stop& stop) {
  // Where the system has no such descriptors, poll only sleeps.
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  for (pollfd end{process.number(), POLLIN, 0}; !has_ended(child); poll(&end, 1, end.fd < 0 ? 1 : 20)) {
    if (!stop.is_due()) continue;
    kill(stop.has_deadline() ? -child : child, SIGKILL);
    return;
  }
}

/// Even a wait that fails with ECHILD returns only once the child has ended.
std::optional<int> wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

std::optional<std::filesystem::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return executable(name);
  std::istringstream folders(environment("PATH").value_or("/usr/bin:/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (folder.empty()) continue;
    if (auto path = executable(std::filesystem::path(folder) / name)) return path;
  }
  return std::nullopt;
}

Outcome run_program(const std::vector<std::string>& command, const Stop& stop) {
  // Not a pipe: a fork by another thread would hold that open, and we would wait for its end for ever.
  const Descriptor output(memfd_create("mind-output", MFD_CLOEXEC));
  if (output.number() < 0) fail<Error>("cannot run {}: {}", command[0], std::strerror(errno));
  const pid_t child = spawn(command, output.number(), stop.has_deadline());
  kill_when_due(child, stop);
  const std::optional<int> status = wait_for(child);
  lseek(output.number(), 0, SEEK_SET);
  return {status, output.read_all().value_or("")};
}

}  // namespace mind::support

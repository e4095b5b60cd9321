#include <cerrno>
#include <csignal>
#include <cstring>
#include <iostream>
#include <sstream>

#include "commands.h"
#include "mind/error.h"
#include "terminal.h"

namespace {

int report(int status, std::string_view message) {
  std::cerr << "mindc: " << mindc::printable(message) << '\n';
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  // A write past `ulimit -f` then fails as on a full disk, and leaves no partial file.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (const auto arguments = mindc::parse_arguments(argc, argv)) mindc::execute(*arguments);
    return std::cout.flush() ? 0 : report(1, std::string("cannot write to standard output: ") + std::strerror(errno));
  } catch (const mindc::UsageError& error) {
    return report(2, error.what());
  } catch (const mind::CompileError& error) {
    // Only a compiler's log may have lines of its own.
    std::istringstream log(error.what());
    for (std::string line; std::getline(log, line);) report(1, line);
    return 1;
  } catch (const std::bad_alloc&) {
    return report(1, "the host is out of memory");
  } catch (const std::exception& error) {
    return report(1, error.what());
  }
}

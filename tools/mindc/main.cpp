#include <cerrno>
#include <csignal>
#include <cstring>
#include <iostream>
#include <sstream>

#include "commands.h"
#include "mind/error.h"
#include "mind/language.h"
#include "terminal.h"

namespace {

int report(int status, std::string_view message) {
  std::cerr << "mindc: " << mindc::printable(message) << '\n';
  return status;
}

/// For the few messages that have lines of their own.
int report_lines(const char* message, const char* prefix) {
  std::istringstream lines(message);
  for (std::string line; std::getline(lines, line);) std::cerr << prefix << mindc::printable(line) << '\n';
  return 1;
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
    return report_lines(error.what(), "mindc: ");
  } catch (const std::bad_alloc&) {
    return report(1, "the host is out of memory");
  } catch (const std::exception& error) {
    // With no prefix, as editors look for a file's name at the start of a line.
    if (dynamic_cast<const mind::SourceErrors*>(&error) != nullptr) return report_lines(error.what(), "");
    return report(1, error.what());
  }
}

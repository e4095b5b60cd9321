// Runs the executable, in a folder of its own.
#pragma once

#include "io/files.h"
#include "support/process.h"

namespace checks {

namespace fs = std::filesystem;

inline bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

class EmptyShell {
 public:
  fs::path at(const std::string& name) const { return folder_.path() / name; }

  /// A line for `sh`, in which `mindc` is the program under test.
  int call(const std::string& line) {
    const std::string script = R"(cd "$1" && PATH="${0%/*}:$PATH" && exec 2>"$2" && )" + line;
    const mind::support::Outcome outcome =
        mind::support::run_program({"/bin/sh", "-c", script, MINDC, at(""), log_.path() / "log"});
    out = outcome.output;
    error = files::contents(log_.path() / "log");
    return outcome.status.value();
  }

  void succeeds(const std::string& line) {
    const int status = call(line);
    REQUIRE_MESSAGE((status == 0 && error.empty()), line, " gave ", status, ": ", error);
  }

  /// With one line on stderr that holds `part`, nothing on stdout, and no file made or changed.
  void fails(int expected, const std::string& line, const std::string& part) {
    const auto before = listing();
    const int status = call(line);
    INFO(line, " gave ", status, ": ", error);
    CHECK((status == expected && out.empty() && error.starts_with("mindc: ") && has(error, part)));
    CHECK(std::ranges::count_if(error, [](unsigned char byte) { return byte < ' '; }) == 1);
    CHECK(listing() == before);
  }

  std::string out, error;

 private:
  std::map<fs::path, std::string> listing() const {
    std::map<fs::path, std::string> all;
    for (const auto& entry : fs::recursive_directory_iterator(at(""))) {
      all[entry] = entry.is_regular_file() ? files::contents(entry) : "";
    }
    return all;
  }

  mind::support::TemporaryDirectory folder_, log_;
};

}  // namespace checks

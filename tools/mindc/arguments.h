// The command line, parsed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "mind/serve.h"

namespace mindc {

struct Arguments {
  enum class Command : uint8_t {
    run,
    train,
    serve,
    build,
    check,
    bench,
    profile,
    explain,
    compare,
    devices
  } command = Command::run;
  std::string model, weights, device, output;
  std::vector<std::string> inputs;
  std::map<std::string, int64_t> extents, bounds;

  std::string function;
  std::vector<std::string> allow;
  std::map<std::string, std::string> settings;
  std::optional<uint64_t> seed;
  std::optional<int64_t> epochs, batch_size;

  std::string trace, other_trace;
  bool trace_values = false;

  std::string target = "cpu", architecture, name, export_format;
  std::optional<int> processors;
  bool embed_weights = false;

  std::optional<int> warmup, runs;
  std::optional<double> seconds;

  mind::ServerOptions server;
  std::string token_file;
  std::optional<int> max_memory_mb;
  /// As `main` got them.
  const char* const* words = nullptr;
};

struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Nothing if it has printed the help or the version. Throws UsageError.
std::optional<Arguments> parse_arguments(int count, const char* const* words);

}  // namespace mindc

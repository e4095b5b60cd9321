// The demo's command line.
#pragma once

#include <cstdint>
#include <filesystem>

struct Arguments {
  int epochs = 3;
  uint64_t seed = 0;
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";
};

/// Exits with 0 after `--help`, and with 2 after wrong usage.
Arguments parse_arguments(int argc, char** argv);

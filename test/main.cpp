#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>
#include <string_view>

#include "tensor/checks.h"

/// With `--backend NAME` first, it skips the run under that name if the environment chooses a backend that is absent.
int main(int argc, char** argv) {
  if (argc > 2 && std::string_view(argv[1]) == "--backend") {
    checks::repeats_on_the_interpreter = false;
    try {
      mind::arange(2).realize();
    } catch (const mind::DeviceError& error) {
      std::cout << "skipped: the backend " << argv[2] << ": " << error.what() << '\n';
      return 0;
    }
  }
  return doctest::Context(argc, argv).run();
}

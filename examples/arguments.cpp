#include "arguments.h"

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <string>
#include <string_view>

namespace {

constexpr std::string_view usage = "usage: fashion_mnist [--epochs N] [--seed N] [--data DIR]\n";

[[noreturn]] void help() {
  const Arguments defaults;
  std::cout << usage << "\nTrains a convolutional network on Fashion-MNIST, on the device that MIND_DEVICE names.\n\n"
            << "  --epochs N  passes over the training set (default " << defaults.epochs << ")\n"
            << "  --seed N    decides the first weights and the order of the batches (default " << defaults.seed
            << ")\n"
            << "  --data DIR  holds the four gzipped IDX files (default " << defaults.data.string() << ")\n";
  std::exit(0);
}

[[noreturn]] void refuse(const std::string& message) {
  std::cerr << "error: " << message << '\n' << usage;
  std::exit(2);
}

template <class T>
T whole_number(const std::string& option, const std::string& text, T least) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && value >= least) return value;
  refuse(option + " takes a whole number from " + std::to_string(least) + " to " +
         std::to_string(std::numeric_limits<T>::max()) + ", not '" + text + "'");
}

}  // namespace

Arguments parse_arguments(int argc, char** argv) {
  Arguments arguments;
  for (int i = 1; i < argc; ++i) {
    const std::string option = argv[i];
    const auto value = [&]() -> std::string {
      if (++i == argc) refuse(option + " needs a value");
      return argv[i];
    };
    if (option == "--help" || option == "-h") {
      help();
    } else if (option == "--epochs") {
      arguments.epochs = whole_number<int>(option, value(), 1);
    } else if (option == "--seed") {
      arguments.seed = whole_number<uint64_t>(option, value(), 0);
    } else if (option == "--data") {
      arguments.data = value();
    } else {
      refuse("unknown argument '" + option + "'");
    }
  }
  return arguments;
}

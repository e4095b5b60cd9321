// Converts Fashion-MNIST to the files that `mindc train` takes for fashion.mind.
#include <mind/io.h>

#include <cstdio>

#include "arguments.h"
#include "dataset.h"

int main(int argc, char** argv) try {
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist", output = ".";
  parse_arguments(
      argc, argv, "Writes Fashion-MNIST as train.safetensors and test.safetensors.",
      {{"--data DIR", data, "holds the four gzipped IDX files"}, {"--output DIR", output, "gets the two files"}});
  for (const auto& [part, name] : {std::pair("train", "train.safetensors"), {"t10k", "test.safetensors"}}) {
    const Dataset dataset = load_dataset(data, part);
    mind::save_safetensors(output / name, {{"images", dataset.images}, {"labels", dataset.labels}});
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

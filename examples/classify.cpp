// Prints the five likeliest classes of an image, according to a ResNet-50.
#include <mind/mind.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <sstream>

#include "arguments.h"
#include "image.h"
#include "resnet.h"

using namespace mind;

namespace {

constexpr const char* about = R"(Prints the five likeliest classes of an image: probability, number and name.
To get the model, with `pip install huggingface_hub`:
  hf download timm/resnet50.a1_in1k config.json model.safetensors --local-dir resnet50)";

/// Empty if neither the file nor the config has any.
std::vector<std::string> class_names(const std::filesystem::path& file, const Config& config, int64_t classes) {
  std::vector<std::string> names;
  if (file.empty()) {
    for (const Config& name : config["label_names"].items()) {
      names.push_back(config["label_descriptions"][name.text()].text(name.text()));
    }
    if (names.empty()) return names;
  } else {
    const std::string text = read_file(file, most_setting_bytes), byte_order_mark = "\xEF\xBB\xBF";
    std::istringstream lines(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
    for (std::string line; std::getline(lines >> std::ws, line);) {
      names.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
    }
  }
  if (std::ssize(names) == classes) return names;
  throw FormatError((file.empty() ? "config.json" : file.string()) + " has " + std::to_string(names.size()) +
                    " names, for " + std::to_string(classes) + " classes");
}

}  // namespace

int main(int argc, char** argv) try {
  std::filesystem::path folder, image, labels;
  parse_arguments(argc, argv, about,
                  {{"FOLDER", folder, "holds timm's config.json and model.safetensors"},
                   {"IMAGE", image, "a JPEG or PNG"},
                   {"--labels FILE", labels, "the names of the classes, one to a line"}});

  const Config config(folder / "config.json");
  const ResNet model(config);
  nn::load_state_dict(model, load_safetensors(folder));
  const int64_t classes = model.fc.bias.numel();
  const std::vector<std::string> names = class_names(labels, config, classes);

  const Evaluation evaluation;
  const NoGrad no_grad;
  const Tensor input = preprocess(load_image(image), config["pretrained_cfg"]);
  const auto [values, indices] = topk(softmax(model(input.unsqueeze(0))[0]), std::min<int64_t>(5, classes));
  realize({values, indices});

  const std::vector<double> probabilities = values.to_vector<double>();
  const std::vector<int64_t> numbers = indices.to_vector<int64_t>();
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::string name = names.empty() ? "" : "  " + names[numbers[i]];
    std::printf("%.6f  %3" PRId64 "%s\n", probabilities[i], numbers[i], name.c_str());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

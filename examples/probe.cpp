// Records what the tokenizer and the language models compute, for scripts/check_models.py to judge.
#include <mind/mind.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "arguments.h"
#include "generator.h"

using namespace mind;

namespace {

using Numbers = std::vector<int64_t>;

Tensor as_tensor(const Numbers& numbers) { return tensor(numbers, {numbers.size()}); }

/// The texts lie end to end, and so do their ids.
void tokenize(const Tokenizer& tokenizer, const nn::StateDict& input, nn::StateDict& output) {
  const std::vector<uint8_t> bytes = input.at("texts").to_vector<uint8_t>();
  const std::string texts(bytes.begin(), bytes.end());
  Numbers ids, counts;
  size_t start = 0;
  for (const int64_t size : input.at("sizes").to_vector<int64_t>()) {
    const Numbers tokens = tokenizer.encode(texts.substr(start, size));
    ids.insert(ids.end(), tokens.begin(), tokens.end());
    counts.push_back(std::ssize(tokens));
    start += size;
  }
  output["ids"] = as_tensor(ids);
  output["counts"] = as_tensor(counts);
}

int64_t resident_bytes() {
  int64_t mapped = 0, resident = 0;
  if (!(std::ifstream("/proc/self/statm") >> mapped >> resident)) throw Error("cannot read /proc/self/statm");
  return resident * sysconf(_SC_PAGESIZE);
}

/// Greedily, with the counters after each token, and the logits of the first few.
void generate(const LanguageModel& model, const nn::StateDict& input, nn::StateDict& output) {
  const auto count = input.at("count").item<int64_t>(), compared = input.at("compared").item<int64_t>();
  Numbers next = input.at("prompt").to_vector<int64_t>(), tokens, compiled, in_use, resident;
  const int64_t vocabulary = model(tensor(next, {1, -1})).size(2).value();
  std::vector<float> logits(compared * vocabulary);  // Allocated now, so that recording doesn't count as growth.
  Generator generator(model, std::ssize(next) + count, {.temperature = 0});
  for (int64_t i = 0; i < count; ++i) {
    next = {generator.feed(next)};
    if (i < compared) std::ranges::copy(generator.logits().to_vector<float>(), logits.begin() + i * vocabulary);
    const Stats stats = Runtime::current().stats();
    tokens.push_back(next[0]);
    compiled.push_back(static_cast<int64_t>(stats.kernels_compiled));
    in_use.push_back(static_cast<int64_t>(stats.bytes_in_use));
    resident.push_back(resident_bytes());
  }
  output["cached_logits"] = tensor(logits, {compared, vocabulary});
  output["tokens"] = as_tensor(tokens);
  output["compiled"] = as_tensor(compiled);
  output["in_use"] = as_tensor(in_use);
  output["resident"] = as_tensor(resident);
}

}  // namespace

int main(int argc, char** argv) try {
  std::filesystem::path folder, input_path, output_path;
  parse_arguments(argc, argv, "Records what a language model computes. scripts/check_models.py runs it.",
                  {{"FOLDER", folder, "the model"},
                   {"INPUT", input_path, "a safetensors file of texts and a prompt"},
                   {"OUTPUT", output_path, "a safetensors file for the results"}});
  const NoGrad no_grad;
  const nn::StateDict input = load_safetensors(input_path);
  const auto model = load_language_model(folder);
  nn::StateDict output;
  tokenize(load_tokenizer(folder / "tokenizer.json"), input, output);
  generate(*model, input, output);
  output["logits"] = (*model)(input.at("prompt").unsqueeze(0))[0];
  save_safetensors(output_path, output);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

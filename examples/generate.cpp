// Continues a text with GPT-2 or a model of the Llama family, and prints it as it comes.
#include <mind/mind.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <iostream>

#include "arguments.h"
#include "chat.h"
#include "generator.h"
#include "onnx_output.h"

using namespace mind;

namespace {

constexpr const char* about = R"(Continues a text with GPT-2 or a Llama, or has an instruct model answer it.
To get a model, with `pip install huggingface_hub`:
  hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir smollm2 --include '*.json' --include '*.safetensors'
  hf download openai-community/gpt2 config.json tokenizer.json model.safetensors --local-dir gpt2)";

struct Arguments {
  std::filesystem::path folder, onnx;
  std::string prompt, system;
  int64_t tokens = 200;
  SampleOptions sampling = {.temperature = 0};
  uint64_t seed = 0;
  Precision precision;
  bool raw = false;
};

Arguments parse(int argc, char** argv) {
  Arguments a;
  parse_arguments(
      argc, argv, about,
      {{"FOLDER", a.folder, "holds config.json, tokenizer.json and the weights"},
       {"PROMPT", a.prompt, "the text to continue, or the question"},
       {"--tokens N", a.tokens, "the most to generate"},
       {"--temperature X", a.sampling.temperature, "0 takes the likeliest token, and more than 0 samples"},
       {"--top-k N", a.sampling.top_k, "samples among so many, or all if 0", 0},
       {"--top-p X", a.sampling.top_p, "samples among the fewest that have this probability"},
       {"--seed N", a.seed, "decides the samples"},
       {"--dtype T", a.precision.dtype, "of weights and cache", {{"f32", f32}, {"bf16", bf16}, {"f16", f16}}},
       {"--quantize Q", a.precision.bits, "at load", {{"none", 0}, {"int8", 8}, {"int4", 4}}},
       {"--system TEXT", a.system, "an instruct model's instructions"},
       {"--raw", a.raw, "continues the prompt as it is, even with an instruct model"},
       {"--export FILE.onnx", a.onnx, "gets the model, from tokens to logits without a cache"}});
  return a;
}

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// The first two tokens each pay for a trace, so the rate is that of the others.
void report(size_t prompt_length, const std::vector<double>& times) {
  const size_t count = times.size() - 1;
  std::fprintf(stderr, "%zu tokens after a prompt of %zu: %.2f s to the first", count, prompt_length,
               times[1] - times[0]);
  if (count > 2)
    std::fprintf(stderr, ", then %.1f a second", static_cast<double>(count - 2) / (times.back() - times[2]));
  std::fputs("\n", stderr);
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments arguments = parse(argc, argv);
  const OnnxOutput onnx(arguments.onnx);
  const auto model = load_language_model(arguments.folder, arguments.precision);
  if (onnx.wanted()) onnx.save(model->program());
  const Tokenizer tokenizer = load_tokenizer(arguments.folder / "tokenizer.json");
  const std::set<int64_t> stops = stop_tokens(arguments.folder);

  const std::string chat = arguments.raw ? "" : chat_template(arguments.folder);
  const bool answer = !chat.empty() || !arguments.system.empty();
  const std::vector<int64_t> prompt =
      answer ? encode_chat(tokenizer, chat, arguments.system, arguments.prompt) : tokenizer.encode(arguments.prompt);
  const int64_t context = model->sizes().context, count = std::min(arguments.tokens, context - std::ssize(prompt));
  if (prompt.empty() || count < 1) {
    throw Error("the prompt has " + std::to_string(prompt.size()) + " tokens, but this model takes 1 to " +
                std::to_string(context - 1));
  }
  if (count < arguments.tokens) std::cerr << "the model's context has room for " << count << " more tokens\n";

  manual_seed(arguments.seed);
  Generator generator(*model, std::ssize(prompt) + count, arguments.sampling);
  DecodeStream stream(tokenizer);
  if (!answer) std::cout << arguments.prompt << std::flush;
  std::vector<double> times = {now()};
  // A GPU would idle while the host looks at each token, so it runs ahead. The first two tokens each pay for a trace.
  const int64_t lead = nn::parameters(*model).front().device() == Device("cpu") ? 1 : 8;
  for (std::deque<int64_t> chosen = {generator.feed(prompt)}; std::ssize(times) <= count; chosen.pop_front()) {
    if (chosen.empty()) {
      const int64_t wanted = times.size() == 2 ? 1 : std::min(lead, count + 1 - std::ssize(times));
      std::ranges::copy(generator.advance(wanted), std::back_inserter(chosen));
    }
    const int64_t token = chosen.front();
    times.push_back(now());
    if (stops.contains(token)) break;
    // Some models have more outputs than their tokenizer has tokens.
    if (tokenizer.id_to_token(token)) std::cout << stream.step(token) << std::flush;
  }
  std::cout << stream.finish() << '\n' << std::flush;
  report(prompt.size(), times);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

// Trains a GPT-2 on a text file, and saves a folder that `generate` and transformers can load.
#include <mind/mind.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "arguments.h"
#include "corpus.h"
#include "gpt2.h"

using namespace mind;

namespace {

struct Arguments {
  std::filesystem::path text, folder, tokenizer;
  int64_t layers = 4, heads = 4, width = 128, context = 128;
  int64_t batch = 16, steps = 2000, warmup = 100, save_every = 100, stop = 0;
  double lr = 1e-3;
  uint64_t seed = 0;
  bool mixed = false, resume = false;
};

Arguments parse(int argc, char** argv) {
  Arguments a;
  parse_arguments(argc, argv, "Trains a GPT-2 on a text file. `generate FOLDER PROMPT` then continues a text with it.",
                  {{"TEXT", a.text, "the file to train on"},
                   {"FOLDER", a.folder, "gets the model and a checkpoint"},
                   {"--tokenizer FILE", a.tokenizer, "a tokenizer.json; without one, each byte is a token"},
                   {"--layers N", a.layers, "the model's depth"},
                   {"--heads N", a.heads, "in each layer"},
                   {"--width N", a.width, "a multiple of the heads"},
                   {"--context N", a.context, "the most tokens that it sees at once"},
                   {"--batch N", a.batch, "sequences in each step"},
                   {"--steps N", a.steps, "the length of the whole run"},
                   {"--warmup N", a.warmup, "steps until the learning rate peaks"},
                   {"--lr X", a.lr, "that peak, from which it falls to a tenth"},
                   {"--seed N", a.seed, "decides the first weights and the batches"},
                   {"--bf16", a.mixed, "computes products in bf16"},
                   {"--save-every N", a.save_every, "steps between reports and checkpoints"},
                   {"--stop N", a.stop, "pauses the run after this step, unless it is 0", 0},
                   {"--resume", a.resume, "continues from the checkpoint, given the same other arguments"}});
  return a;
}

/// Writes the files that never change. A run that is resumed must agree with them.
void prepare_folder(const Arguments& arguments, const std::map<std::string, std::string>& files) {
  if (!arguments.resume && exists(arguments.folder) && !is_empty(arguments.folder)) {
    throw Error(arguments.folder.string() + " is not empty: choose another folder, or pass --resume");
  }
  create_directories(arguments.folder);
  for (const auto& [name, text] : files) {
    if (!arguments.resume) write_file(arguments.folder / name, text);
    if (read_file(arguments.folder / name) != text) throw Error("these arguments don't match the run's " + name);
  }
}

/// Matrices decay, and biases and norms don't.
optim::AdamW make_optimizer(const Gpt2& model, const Arguments& arguments) {
  std::vector<optim::Group<optim::AdamWOptions>> groups = {
      {.parameters = {}, .options = {.lr = arguments.lr, .beta2 = 0.95, .weight_decay = 0.1}},
      {.parameters = {}, .options = {.lr = arguments.lr, .beta2 = 0.95, .weight_decay = 0}}};
  for (const Tensor& weight : nn::parameters(model)) groups[weight.rank() == 2 ? 0 : 1].parameters.push_back(weight);
  const optim::Schedule decay = optim::cosine_lr(std::max<int64_t>(arguments.steps - arguments.warmup, 1), 0.1);
  return {groups, {.clip_grad_norm = 1.0, .schedule = optim::warmup_lr(arguments.warmup, decay)}};
}

void save_weights(const Gpt2& model, const std::filesystem::path& path) {
  nn::StateDict weights = nn::state_dict(model);
  weights.erase("lm_head.weight");  // It is the embedding.
  save_safetensors(path, weights, {.metadata = {{"format", "pt"}}});
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments arguments = parse(argc, argv);
  const Corpus corpus = load_corpus(arguments.text, arguments.tokenizer);
  const int64_t context = arguments.context, starts = corpus.tokens.numel() - context;
  if (starts < 1) throw Error(arguments.text.string() + " should have more tokens than --context");

  manual_seed(arguments.seed);
  const Gpt2Config config = {corpus.vocabulary, context, arguments.width, arguments.layers, arguments.heads};
  const Gpt2 model(config);
  optim::AdamW optimizer = make_optimizer(model, arguments);
  prepare_folder(arguments, {{"config.json", config.json()},
                             {"tokenizer.json", corpus.tokenizer},
                             {"tokenizer_config.json", R"({"tokenizer_class": "PreTrainedTokenizerFast"})"}});

  // Batches are drawn from the runtime's random stream, which a checkpoint holds too.
  const nn::Checkpoint checkpoint{{"model", model}, {"optimizer", optimizer}};
  if (arguments.resume) checkpoint.load(arguments.folder / "training.checkpoint");
  const auto train = jit([&] {
    const Autocast autocast(arguments.mixed ? std::optional(bf16) : std::nullopt);
    const Tensor windows = take(corpus.tokens, randint(starts, {arguments.batch, 1}) + arange(context + 1)).cast(i64);
    const Tensor logits = model(windows.slice(1, 0, context));
    Tensor loss = cross_entropy(logits.flatten(0, 1), windows.slice(1, 1, context + 1).flatten());
    optimizer.step(loss);
    return loss;
  });

  const int64_t last = arguments.stop == 0 ? arguments.steps : std::min(arguments.stop, arguments.steps);
  for (int64_t step = optimizer.steps().item<int64_t>() + 1; step <= last; ++step) {
    const Tensor loss = train();
    if (step != 1 && step != last && step % arguments.save_every != 0) continue;
    save_weights(model, arguments.folder / "model.safetensors");
    checkpoint.save(arguments.folder / "training.checkpoint");
    std::printf("step %" PRId64 "  loss %.4f\n", step, loss.item<double>());
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

// The examples' GPT-2 and Llama, against what transformers gives for tiny random ones.
#include "files.h"
#include "fixtures/fixtures.h"
#include "generator.h"
#include "io/memory_cap.h"
#include "support/file.h"
#include "tensor/checks.h"

namespace {

using namespace mind;
using namespace checks;
namespace fs = std::filesystem;

constexpr SampleOptions greedy = {.temperature = 0};

fs::path folder(const std::string& name) { return fixtures::folder() / "language_models" / name; }

/// The logits at the first ten and the last ten of 150 tokens.
struct Recorded {
  explicit Recorded(const std::string& name) : file(load_safetensors(folder(name + ".safetensors"))) {}

  std::vector<int64_t> tokens(int start, int stop) const {
    const std::vector<int64_t> all = file.at("tokens").to_vector<int64_t>();
    return {all.begin() + start, all.begin() + stop};
  }
  Values logits(int position, double tolerance = 1e-4) const {
    const std::vector<double> all = file.at("logits").to_vector<double>();
    const auto row = all.begin() + 64 * (position < 10 ? position : position - 130);
    return near({row, row + 64}, tolerance);
  }

  nn::StateDict file;
};

/// A copy of a model, with one replacement in its config.json.
std::unique_ptr<LanguageModel> load_changed(const std::string& name, const std::string& from, const std::string& to) {
  const support::TemporaryDirectory copy;
  fs::copy(folder(name), copy.path());
  std::string config = read_file(folder(name) / "config.json");
  write_file(copy.path() / "config.json", config.replace(config.find(from), from.size(), to));
  return load_language_model(copy.path());
}

void check_with_cache(const LanguageModel& model, const Recorded& recorded) {
  Generator generator(model, 512, greedy);
  for (const auto& [start, stop] : {std::pair(0, 3), {3, 4}, {4, 9}, {9, 148}, {148, 149}, {149, 150}}) {
    const int64_t choice = generator.feed(recorded.tokens(start, stop));
    const Values expected = recorded.logits(stop - 1);
    CHECK(values(generator.logits()) == expected);
    CHECK(choice == std::ranges::max_element(expected.all) - expected.all.begin());
  }
  CHECK_FAILS(generator.feed(std::vector<int64_t>(363)), LimitError, "only 512 tokens");
}

TEST_CASE("language models give the logits of transformers, with and without a cache") {
  for (const std::string name : {"gpt2", "llama"}) {
    CAPTURE(name);
    const NoGrad no_grad;
    const Recorded recorded(name);
    const auto model = load_language_model(folder(name));
    const Tensor logits = (*model)(recorded.file.at("tokens").unsqueeze(0))[0].realize();
    for (const int position : {0, 1, 9, 140, 149}) CHECK(values(logits[position]) == recorded.logits(position));
    check_with_cache(*model, recorded);
  }
}

TEST_CASE("a generator that runs ahead chooses what it would one token at a time, also after a failure") {
  for (const std::string name : {"gpt2", "llama"}) {
    const auto model = load_language_model(folder(name));
    Generator generator(*model, 16, greedy);
    CHECK_FAILS(generator.advance(1), Error, "no token");
    std::vector<int64_t> expected = {generator.feed({1, 2, 3})};
    while (expected.size() < 7) expected.push_back(generator.feed({expected.back()}));
    const Values logits = values(generator.logits());
    generator.restart();
    generator.feed({1, 2});
    CHECK_THROWS_AS(generator.feed({1'000'000}), IndexError);
    CHECK(generator.feed({3}) == expected[0]);
    CHECK(generator.advance(6) == std::vector(expected.begin() + 1, expected.end()));
    CHECK(values(generator.logits()) == logits);
    CHECK_FAILS(generator.advance(0), Error, "positive");
    CHECK_FAILS(generator.advance(8), LimitError, "only 16 tokens");
  }
}

TEST_CASE("language models read rope settings as older configs have them") {
  const auto model = load_changed("llama", R"("rope_parameters")", R"("rope_scaling")");
  check_with_cache(*model, Recorded("llama"));
}

TEST_CASE("language models compile nothing after the second of 500 tokens, and memory stays flat") {
  const support::TemporaryDirectory empty_cache;  // A kernel that is found on disk would not count.
  const Runtime runtime({.cache_dir = empty_cache.path()});
  for (const std::string name : {"gpt2", "llama"}) {
    CAPTURE(name);
    const auto model = load_language_model(folder(name));
    const uint64_t compiled_before = runtime.stats().kernels_compiled;
    Generator generator(*model, 503, greedy);
    int64_t token = generator.feed({generator.feed({1, 2, 3})});
    const Stats second = runtime.stats();
    CHECK(second.kernels_compiled > compiled_before);
    uint64_t most_in_use = 0;
    for (int count = 2; count < 500; ++count) {
      token = generator.feed({token});
      most_in_use = std::max(most_in_use, runtime.stats().bytes_in_use);
    }
    CHECK(runtime.stats().kernels_compiled == second.kernels_compiled);
    CHECK(most_in_use == second.bytes_in_use);
  }
}

TEST_CASE("language models stay close when they are quantised or in bf16") {
  const auto check = [](const std::string& name, Precision precision, double tolerance) {
    CAPTURE(name);
    const Recorded recorded(name);
    const auto model = load_language_model(folder(name), precision);
    Generator generator(*model, 512, greedy);
    for (int i = 0; i < 5; ++i) generator.feed(recorded.tokens(i, i + 1));
    CHECK(values(generator.logits()) == recorded.logits(4, tolerance));
    CHECK(values(generator.logits()) != recorded.logits(4));
  };
  check("gpt2", {.bits = 8}, 0.05);
  check("llama", {.dtype = bf16, .bits = 8}, 0.15);
}

TEST_CASE("language models name what is unsupported or wrong in a folder") {
  CHECK_FAILS(load_changed("gpt2", R"("gpt2")", R"("bert")"), FormatError, R"(config.json: model_type is "bert")");
  CHECK_FAILS(load_changed("gpt2", "gelu_new", "relu"), FormatError, R"(activation_function is "relu")");
  CHECK_FAILS(load_changed("gpt2", "n_embd", "width"), FormatError, "n_embd is missing");
  CHECK_FAILS(load_changed("gpt2", R"("n_head": 2)", R"("n_head": 0)"), FormatError, "n_head is 0");
  CHECK_FAILS(load_changed("gpt2", R"("n_layer": 2)", R"("n_layer": 3)"), FormatError, "12 missing: h.2.ln_1.weight");
  CHECK_FAILS(load_changed("gpt2", "{", "["), FormatError, "config.json is not valid JSON");
  CHECK_FAILS(load_changed("llama", "llama3", "yarn"), FormatError, R"(rope_parameters.rope_type is "yarn")");
  CHECK_FAILS(load_language_model(folder("absent")), Error, "absent/config.json: No such file");
}

TEST_CASE("limits: the sizes of a language model") {
  const files::MemoryCap cap;
  CHECK_FAILS(load_changed("gpt2", R"("n_layer": 2)", R"("n_layer": 1025)"), FormatError, "should be 1 to 1024");
  CHECK_FAILS(load_changed("gpt2", R"("n_head": 2)", R"("n_head": 16777217)"), FormatError, "should be 1 to 16777216");
  CHECK_FAILS(load_changed("llama", R"("head_dim")", R"("head_dim": 65537, "other")"), FormatError, "at most 65536");
}

}  // namespace

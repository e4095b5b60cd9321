// What the examples read: IDX files, configurations and chat templates. The first part of an input says which.
#include <zlib.h>

#include <numeric>

#include "chat.h"
#include "gpt2.h"
#include "idx.h"
#include "llama.h"
#include "mind/error.h"
#include "resnet.h"
#include "target.h"

namespace fuzz {
namespace {

std::filesystem::path gzipped(std::string_view bytes) {
  const std::filesystem::path path = scratch("made.gz");
  gzFile file = gzopen(path.c_str(), "wb1");
  gzwrite(file, bytes.data(), bytes.size());
  require(gzclose(file) == Z_OK, "the scratch folder can be written");
  return path;
}

/// zlib reads a file that is not gzipped as it is, so no checksum stands in the way.
void load_idx(std::string_view bytes) {
  const auto [shape, values] = read_idx(as_file("a.gz", bytes));
  require(std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<size_t>()) == values.size(),
          "the shape fits the values");
}

/// Layers are all alike, so one is enough.
template <class Model, class Settings>
void build_model(const Config& config) {
  Settings settings = Settings::read(config);
  settings.layers = 1;
  require(Model(settings).sizes().layers == 1, "a model has its layers");
}

void use_chat_template() {
  static const mind::Tokenizer tokenizer = mind::load_tokenizer(as_file("chat.json", R"({
      "model": {"vocab": {"<|im_start|>": 0, "<|im_end|>": 1, "a": 2}, "merges": []}, "decoder": {"type": "ByteLevel"},
      "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}})"));
  require(encode_chat(tokenizer, chat_template(scratch("")), "", "a").front() == 0, "a chat opens a turn");
}

void parse_example(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  if (parts[0] == "idx") return load_idx(parts[1]);
  if (parts[0] == "chat") {
    as_file("tokenizer_config.json", parts[1]);
    return use_chat_template();
  }
  const Config config(as_file("config.json", parts[1]));
  if (parts[0] == "gpt2") return build_model<Gpt2, Gpt2Config>(config);
  if (parts[0] == "llama") return build_model<Llama, LlamaConfig>(config);
  if (parts[0] == "resnet") return require(ResNet(config).fc.bias.numel() > 0, "there are classes");
  (void)stop_tokens(scratch(""));
}

Strings example_seeds() {
  const std::string idx("\0\0\x08\2\0\0\0\2\0\0\0\3abcdef", 18);
  const std::string llama = R"({"hidden_act":"silu","hidden_size":8,"num_attention_heads":2,"vocab_size":9,)"
                            R"("max_position_embeddings":9,"num_hidden_layers":2,"intermediate_size":8,)";
  return {
      joined({"idx", idx}),
      joined({"idx", contents(gzipped(idx))}),
      joined({"gpt2", Gpt2Config{9, 9, 8, 2, 2}.json()}),
      joined({"llama", llama + R"("head_dim":6,"num_key_value_heads":1,"tie_word_embeddings":true,"rope_theta":1e4})"}),
      joined({"llama", llama + R"("rope_scaling":{"rope_type":"llama3","factor":8,"low_freq_factor":1,)"
                               R"("high_freq_factor":4.0,"original_max_position_embeddings":8}})"}),
      joined({"resnet", R"({"architecture":"resnet50","num_classes":10,"global_pool":"avg","model_args":{}})"}),
      joined({"chat", R"({"chat_template":"{{'<|im_start|>system\\n'+x}}<|im_start|>system\nBe kind<|im_end|>"})"}),
      joined({"stops", R"({"eos_token_id":[1,2]})"})};
}

Strings example_words() {
  return words_of(R"(null true false [] {} "" [[[[[[[[ -1 0.0 1e308 16777216 65536 18446744073709551615 \u0000 \n
      "rope_parameters": "type": "default" "partial_rotary_factor":1, "attention_bias":true, "mlp_bias":true,
      "rms_norm_eps":0, "scale_attn_weights":true, resnet101 resnet152 <|im_start|>system <|im_end|>)");
}

const Registration examples_target("examples", {parse_example, example_seeds, example_words, 1024});

}  // namespace
}  // namespace fuzz

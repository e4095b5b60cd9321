// A safetensors file, a checkpoint, or an index with two shards. The first part of an input says which.
#include "mind/checkpoint.h"
#include "mind/io.h"
#include "support/source.h"
#include "target.h"

namespace fuzz {
namespace {

using namespace mind;

struct TrainingRun {
  Tensor weight = sample(f32).realize();
  nn::DataLoader loader{std::vector<Tensor>{weight}};
  bool done = false;
  int8_t stage = -3;
  uint64_t step = 7;
  float best = 0.25;
  double rate = 1e-3;
  nn::Checkpoint checkpoint{{"weight", weight}, {"loader", loader}, {"done", done}, {"stage", stage},
                            {"step", step},     {"best", best},     {"rate", rate}};
};

/// A line of JSON and the data, as a file. A fuzzer that had to keep the length right could seldom lengthen a header.
std::string with_length(std::string_view lines) {
  const size_t end = std::min(lines.find('\n'), lines.size());
  std::string file;
  support::append_number<uint64_t>(file, end);
  return file.append(lines.substr(0, end)).append(lines.substr(std::min(end + 1, lines.size())));
}

std::string without_length(const std::string& file) {
  const auto length = support::Source{"", file, nullptr}.number<uint64_t>(0, "");
  return file.substr(8, length) + '\n' + file.substr(8 + length);
}

void load_model(const std::filesystem::path& path) {
  (void)load_safetensors_metadata(path);
  for (const auto& [name, tensor] : load_safetensors(path)) read_all(tensor);
}

void parse_safetensors(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 4);
  if (parts[0] == "bytes") return load_model(as_file("file", parts[1]));
  const std::filesystem::path first = as_file("a", with_length(parts[1]));
  if (parts[0] == "checkpoint") {
    static const TrainingRun& run = *new TrainingRun;
    return run.checkpoint.load(first);
  }
  if (parts[0] != "shards") return load_model(first);
  as_file("b", with_length(parts[2]));
  load_model(as_file("model.safetensors.index.json", parts[3]).parent_path());
}

std::string saved_model(const std::map<std::string, Tensor>& tensors) {
  save_safetensors(scratch("seed"), tensors, {.metadata = {{"format", "pt"}}});
  return contents(scratch("seed"));
}

Strings safetensors_seeds() {
  Strings seeds;
  for (int dtype = 0; dtype <= static_cast<int>(f64); ++dtype) {
    seeds.push_back(joined({"lines", without_length(saved_model({{"x", sample(static_cast<DType>(dtype))}}))}));
  }
  const std::string one = saved_model({{"x", sample(i16)}, {"empty", zeros({0, 2})}, {"é", tensor(true)}});
  const std::string other = saved_model({{"y", sample(f32)}});
  const char* index = R"({"metadata": {"total_size": 37}, "weight_map": {"x": "a", "y": "./b"}})";
  seeds.push_back(joined({"bytes", one}));
  seeds.push_back(joined({"shards", without_length(one), without_length(other), index}));
  TrainingRun().checkpoint.save(scratch("seed"));
  seeds.push_back(joined({"checkpoint", without_length(contents(scratch("seed")))}));
  return seeds;
}

Strings safetensors_words() {
  return words_of(
      R"("dtype": "shape": "data_offsets": "__metadata__": "weight_map": null true [] {} [[[[ "" 0, 1, -1 1e9
      \u0000 \ud800 ../ 4294967296 72057594037927935 9223372036854775807 18446744073709551615 nan inf 1,1,1,1,1,1,1,1,
      "z":{"dtype":"U8","shape":[0],"data_offsets":[0,0]}, GGUF <html /data.pkl)");
}

const Registration safetensors_target("safetensors", {parse_safetensors, safetensors_seeds, safetensors_words, 2048});

}  // namespace
}  // namespace fuzz

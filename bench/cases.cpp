#include "cases.h"

#include <map>
#include <sstream>

#include "models.h"
#include "operations.h"
#include "startup.h"

namespace mind::bench {
namespace {

using Extents = const std::vector<int64_t>&;

struct Kind {
  size_t extents;
  std::function<Workload(Extents)> make;
};

Convolution convolution_of(Extents n) {
  if (n[1] % n[6] != 0 || n[3] % n[6] != 0) throw Error("the groups must divide the channels and the filters");
  return {n[0], n[1], n[2], n[3], n[4], n[5], n[6]};
}

std::map<std::string, Kind> kinds(const std::filesystem::path& models) {
  const auto folder = [=](const char* name) { return models.empty() ? models : models / name; };
  return {
      {"add", {1, [](Extents n) { return replay(addition(n[0])); }}},
      {"causal_attention", {4, [](Extents n) { return replay(causal_attention(n[0], n[1], n[2], n[3])); }}},
      {"causal_attention_backward",
       {4, [](Extents n) { return replay(causal_attention_with_backward(n[0], n[1], n[2], n[3])); }}},
      {"cold_start", {0, [](Extents) { return startup(false); }}},
      {"conv_input_grad", {7, [](Extents n) { return replay(convolution_input_gradient(convolution_of(n))); }}},
      {"conv_relu", {7, [](Extents n) { return replay(convolution_with_relu(convolution_of(n))); }}},
      {"conv_weight_grad", {7, [](Extents n) { return replay(convolution_weight_gradient(convolution_of(n))); }}},
      {"gelu_chain", {2, [](Extents n) { return replay(gelu_chain(n[0], n[1])); }}},
      {"layer_norm", {2, [](Extents n) { return replay(row_norm(n[0], n[1])); }}},
      {"matmul", {3, [](Extents n) { return replay(product(n[0], n[1], n[2], Transposed::neither)); }}},
      {"matmul_a_bt", {3, [](Extents n) { return replay(product(n[0], n[1], n[2], Transposed::right)); }}},
      {"matmul_at_b", {3, [](Extents n) { return replay(product(n[0], n[1], n[2], Transposed::left)); }}},
      {"resnet50", {1, [=](Extents n) { return resnet50(n[0], folder("resnet50")); }}},
      {"sgd_step", {4, [](Extents n) { return sgd_step(n[0], n[1], n[2], n[3]); }}},
      {"smollm2", {1, [=](Extents n) { return smollm2(n[0], bf16, folder("smollm2")); }}},
      {"smollm2_f16", {1, [=](Extents n) { return smollm2(n[0], f16, folder("smollm2")); }}},
      {"softmax", {2, [](Extents n) { return replay(row_softmax(n[0], n[1])); }}},
      {"sum", {2, [](Extents n) { return replay(total_sum(n[0], n[1])); }}},
      {"sum_columns", {2, [](Extents n) { return replay(sum_along(0, n[0], n[1])); }}},
      {"sum_rows", {2, [](Extents n) { return replay(sum_along(1, n[0], n[1])); }}},
      {"transpose", {2, [](Extents n) { return replay(transposition(n[0], n[1])); }}},
      {"warm_start", {0, [](Extents) { return startup(true); }}},
  };
}

}  // namespace

std::function<Workload()> named_case(const std::string& name, const std::filesystem::path& models) {
  std::istringstream parts(name);
  std::string kind;
  std::getline(parts, kind, '/');
  std::vector<int64_t> extents;
  std::string spelled = kind;
  for (int64_t extent = 0; parts >> extent && extent > 0; parts.ignore()) {
    spelled += (extents.empty() ? '/' : 'x') + std::to_string(extent);
    extents.push_back(extent);
  }
  const auto all = kinds(models);
  const auto found = all.find(kind);
  if (found == all.end() || found->second.extents != extents.size() || spelled != name) {
    std::string message = "'" + name + "' is no case; write KIND/AxB..., with this many positive extents:";
    for (const auto& [known, form] : all) message += "\n  " + known + ": " + std::to_string(form.extents);
    throw Error(message);
  }
  return [make = found->second.make, extents] { return make(extents); };
}

std::vector<std::string> usual_cases(bool gpu) {
  const std::string matrix = gpu ? "16384x4096" : "4096x1024";
  const std::string images = gpu ? "64x128x28x128x3x1x1" : "8x128x28x128x3x1x1";
  std::vector<std::string> names = {"matmul/1024x1024x1024",
                                    "matmul/1021x1021x1021",
                                    "matmul/2048x2048x2048",
                                    "matmul/64x768x3072",
                                    "matmul_at_b/1024x1024x1024",
                                    "matmul_a_bt/1024x1024x1024",
                                    "matmul_a_bt/1x4096x4096",
                                    "gelu_chain/" + matrix,
                                    "softmax/" + matrix,
                                    "layer_norm/" + matrix,
                                    "sum/" + matrix,
                                    "transpose/" + matrix,
                                    "conv_relu/" + images,
                                    "conv_input_grad/" + images,
                                    "conv_weight_grad/" + images,
                                    "causal_attention/1x12x512x64",
                                    "causal_attention_backward/1x12x512x64",
                                    "add/16",
                                    "sgd_step/32x784x256x10",
                                    "resnet50/1"};
  if (gpu) names.insert(names.begin() + 3, "matmul/4096x4096x4096");
  if (!gpu) names.insert(names.end(), {"smollm2/64", "cold_start", "warm_start"});
  return names;
}

}  // namespace mind::bench

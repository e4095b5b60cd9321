#include "cases.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "imported.h"
#include "models.h"
#include "operations.h"
#include "startup.h"

namespace mind::bench {
namespace {

using Extents = const std::vector<int64_t>&;

/// Each has the precisions of the one before, and more: so many of `arithmetics`.
enum class Precisions { only_f32 = 1, with_16_bits = 3, with_tf32 = 4, with_fp8 = 5 };
using enum Precisions;

struct Kind {
  size_t extents;
  Precisions precisions;
  std::function<Workload(Extents, const Arithmetic&)> make;
  bool one_more_extent = false;

  std::span<const Arithmetic> choices() const { return std::span(arithmetics).first(static_cast<size_t>(precisions)); }
  bool takes(size_t count) const { return count == extents || (one_more_extent && count == extents + 1); }
};

Kind operation_kind(size_t extents, Precisions precisions, const std::function<Operation(Extents)>& make) {
  return {extents, precisions, [=](Extents n, const Arithmetic& arithmetic) { return replay(make(n), arithmetic); }};
}

Kind matrix_kind(const std::function<Operation(int64_t rows, int64_t columns)>& make) {
  return operation_kind(2, with_16_bits, [=](Extents n) { return make(n[0], n[1]); });
}

Kind product_kind(Transposed transposed) {
  return operation_kind(3, with_fp8, [=](Extents n) { return product(n[0], n[1], n[2], transposed); });
}

Kind convolution_kind(Operation (*make)(const Convolution&)) {
  return operation_kind(7, with_tf32, [=](Extents n) {
    if (n[1] % n[6] != 0 || n[3] % n[6] != 0) throw Error("the groups must divide the channels and the filters");
    return make({n[0], n[1], n[2], n[3], n[4], n[5], n[6]});
  });
}

Kind attention_kind(Operation (*make)(const SelfAttention&), bool causal) {
  Kind kind = operation_kind(
      4, with_tf32, [=](Extents n) { return make({n[0], n[1], n[2], n[3], n[n.size() == 5 ? 4 : 1], causal}); });
  kind.one_more_extent = true;
  return kind;
}

Kind model_kind(size_t extents, Precisions precisions, const std::function<Workload(Extents, DType)>& make) {
  return {extents, precisions, [=](Extents n, const Arithmetic& arithmetic) { return make(n, arithmetic.dtype); }};
}

std::map<std::string, Kind> kinds(const std::filesystem::path& models) {
  const auto folder = [=](const char* name) { return models.empty() ? models : models / name; };
  const auto onnx_kind = [=](size_t extents, const char* file, bool symbolic) {
    return model_kind(extents, only_f32, [=](Extents n, DType) { return imported(models / file, n, symbolic); });
  };
  return {
      {"add", operation_kind(1, with_16_bits, [](Extents n) { return addition(n[0]); })},
      {"attention", attention_kind(attention_forward, false)},
      {"attention_backward", attention_kind(attention_with_backward, false)},
      {"causal_attention", attention_kind(attention_forward, true)},
      {"causal_attention_backward", attention_kind(attention_with_backward, true)},
      {"cold_start", model_kind(0, only_f32, [](Extents, DType) { return startup(false); })},
      {"conv_input_grad", convolution_kind(convolution_input_gradient)},
      {"conv_relu", convolution_kind(convolution_with_relu)},
      {"conv_weight_grad", convolution_kind(convolution_weight_gradient)},
      {"gelu_chain", matrix_kind(gelu_chain)},
      {"gpt2_decode", model_kind(1, with_16_bits, [](Extents n, DType t) { return gpt2_decoding(n[0], t); })},
      {"gpt2_step", model_kind(3, with_16_bits, [](Extents n, DType t) { return gpt2_step(n[0], n[1], n[2], t); })},
      {"layer_norm", matrix_kind(row_norm)},
      {"llama_decode", model_kind(1, with_16_bits, [](Extents n, DType t) { return llama_decoding(n[0], t); })},
      {"matmul", product_kind(Transposed::neither)},
      {"matmul_a_bt", product_kind(Transposed::right)},
      {"matmul_at_b", product_kind(Transposed::left)},
      {"matmul_at_bt", product_kind(Transposed::both)},
      {"onnx_gpt2", onnx_kind(2, "gpt2.onnx", false)},
      {"onnx_gpt2_dynamic", onnx_kind(2, "gpt2.onnx", true)},
      {"onnx_minilm", onnx_kind(2, "minilm.onnx", false)},
      {"onnx_minilm_dynamic", onnx_kind(2, "minilm.onnx", true)},
      {"onnx_resnet50", onnx_kind(1, "resnet50.onnx", false)},
      {"onnx_resnet50_dynamic", onnx_kind(1, "resnet50.onnx", true)},
      {"resnet50",
       model_kind(1, with_16_bits, [=](Extents n, DType t) { return resnet50(n[0], t, folder("resnet50")); })},
      {"sgd_step", model_kind(4, only_f32, [](Extents n, DType) { return sgd_step(n[0], n[1], n[2], n[3]); })},
      {"smollm2", model_kind(1, only_f32, [=](Extents n, DType) { return smollm2(n[0], bf16, folder("smollm2")); })},
      {"smollm2_f16", model_kind(1, only_f32, [=](Extents n, DType) { return smollm2(n[0], f16, folder("smollm2")); })},
      {"softmax", matrix_kind(row_softmax)},
      {"sum", matrix_kind(total_sum)},
      {"sum_columns", matrix_kind([](int64_t rows, int64_t columns) { return sum_along(0, rows, columns); })},
      {"sum_rows", matrix_kind([](int64_t rows, int64_t columns) { return sum_along(1, rows, columns); })},
      {"transpose", matrix_kind(transposition)},
      {"warm_start", model_kind(0, only_f32, [](Extents, DType) { return startup(true); })},
  };
}

[[noreturn]] void refuse_case(const std::string& name, const std::map<std::string, Kind>& all) {
  std::ostringstream message;
  message << "'" << name << "' is no case; write KIND/AxB..., with this many positive extents, and perhaps /PRECISION:";
  for (const auto& [known, kind] : all) {
    message << "\n  " << known << ": " << kind.extents;
    if (kind.one_more_extent) message << " or " << kind.extents + 1;
    for (const Arithmetic& arithmetic : kind.choices().subspan(1)) message << ", " << arithmetic.name;
  }
  throw Error(message.str());
}

}  // namespace

std::function<Workload()> named_case(const std::string& name, const std::filesystem::path& models) {
  std::istringstream parts(name);
  std::string spelled;
  std::getline(parts, spelled, '/');
  const auto all = kinds(models);
  const auto found = all.find(spelled);
  std::vector<int64_t> extents;
  for (int64_t extent = 0; parts >> extent && extent > 0; parts.ignore()) {
    spelled += (extents.empty() ? '/' : 'x') + std::to_string(extent);
    extents.push_back(extent);
  }
  if (found == all.end() || !found->second.takes(extents.size())) refuse_case(name, all);
  for (const Arithmetic& arithmetic : found->second.choices()) {
    if (name != (arithmetic.is_reduced() ? spelled + '/' + std::string(arithmetic.name) : spelled)) continue;
    return [make = found->second.make, extents, arithmetic] { return make(extents, arithmetic); };
  }
  refuse_case(name, all);
}

std::vector<std::string> usual_cases(bool gpu) {
  if (!gpu) {
    return {"matmul/1024x1024x1024",
            "matmul/1021x1021x1021",
            "matmul/2048x2048x2048",
            "matmul/64x768x3072",
            "matmul_at_b/1024x1024x1024",
            "matmul_a_bt/1024x1024x1024",
            "matmul_a_bt/1x4096x4096",
            "gelu_chain/4096x1024",
            "softmax/4096x1024",
            "layer_norm/4096x1024",
            "sum/4096x1024",
            "transpose/4096x1024",
            "conv_relu/8x128x28x128x3x1x1",
            "conv_input_grad/8x128x28x128x3x1x1",
            "conv_weight_grad/8x128x28x128x3x1x1",
            "causal_attention/1x12x512x64",
            "causal_attention_backward/1x12x512x64",
            "add/16",
            "sgd_step/32x784x256x10",
            "resnet50/1",
            "smollm2/64",
            "cold_start",
            "warm_start"};
  }
  return {"matmul/4096x4096x4096/bf16",
          "matmul/4096x4096x4096/f16",
          "matmul/8192x8192x8192/bf16",
          "matmul/8192x768x3072/bf16",
          "matmul_at_b/4096x4096x4096/bf16",
          "matmul_a_bt/4096x4096x4096/bf16",
          "matmul_at_bt/4096x4096x4096/bf16",
          "matmul/4096x4096x4096/tf32",
          "matmul_a_bt/4096x4096x4096/fp8",
          "matmul/4096x4096x4096",
          "matmul_a_bt/1x16384x16384/bf16",
          "gelu_chain/16384x4096",
          "softmax/16384x4096",
          "layer_norm/16384x4096",
          "sum/16384x4096",
          "conv_relu/64x128x28x128x3x1x1/bf16",
          "conv_input_grad/64x128x28x128x3x1x1/bf16",
          "conv_weight_grad/64x128x28x128x3x1x1/bf16",
          "causal_attention/4x16x4096x128/bf16",
          "causal_attention_backward/4x16x4096x128/bf16",
          "sgd_step/32x784x256x10",
          "resnet50/1/bf16",
          "resnet50/64/bf16",
          "gpt2_step/8x1024x12/bf16",
          "gpt2_decode/128/bf16",
          "llama_decode/128/bf16"};
}

}  // namespace mind::bench

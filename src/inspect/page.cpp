// The viewer's page: the files of src/inspect/viewer, and the plans as JSON, in one file.
#include <zlib.h>

#include <map>

#include "inspect/json.h"
#include "mind/inspect.h"
#include "support/atomic_file.h"
#include "tensor/explanations.h"

namespace mind {
namespace {

using exec::Explanation;
using inspect::json_list;
using inspect::json_string;
using inspect::json_strings;
using support::text;

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string encoded;
  for (; !bytes.empty(); bytes.remove_prefix(std::min<size_t>(bytes.size(), 3))) {
    uint32_t group = 0;
    for (size_t i = 0; i < 3; ++i) group = group << 8 | (i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0);
    for (size_t i = 0; i < 4; ++i) encoded += i <= bytes.size() ? digits[group >> (18 - 6 * i) & 63] : '=';
  }
  return encoded;
}

/// A large model's passes are tens of megabytes of text, of which a reader opens little.
std::string packed_json(const std::string& plain) {
  uLongf size = compressBound(plain.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(plain.data()),
               plain.size()) != Z_OK)
    throw std::bad_alloc();
  return '"' + base64({packed.data(), size}) + '"';
}

std::string pass_json(const Explanation::Pass& pass) {
  return text(R"({{"name": {}, "uops": {}}})", json_string(pass.name), packed_json(pass.uops));
}

std::string code_json(const Explanation::Code& code) {
  return text(R"({{"source": {}, "passes": {}}})", packed_json(code.source), json_list(code.passes, pass_json));
}

std::string node_json(const Explanation::Node& node) {
  return text(R"({{"op": {}, "type": {}, "label": {}, "sources": [{}], "isRead": {}, "writer": {}, "reason": {}}})",
              json_string(node.op), json_string(node.type), json_string(node.label), support::join(node.sources),
              node.is_read, node.writer, json_string(node.reason));
}

std::string explained_kernel_json(const Explanation::Kernel& kernel) {
  const ProfileReport::Kernel& timing = kernel.timing;
  return text(
      R"({{"name": {}, "modules": {}, "operations": {}, "hasRun": {}, "seconds": {}, "flops": {}, "bytes": {}, )"
      R"("shareOfPeak": {}, "shareOfBandwidth": {}, "isSteady": {}, "code": {}, "nodes": {}}})",
      json_string(timing.name), json_strings(timing.modules), json_strings(timing.operations), timing.launches > 0,
      timing.seconds, timing.flops, timing.bytes, timing.share_of_peak, timing.share_of_bandwidth, kernel.is_steady,
      kernel.code, json_list(kernel.nodes, node_json));
}

std::string plan_json(const Explanation& plan) {
  return text(R"({{"device": {}, "backend": {}, "kernels": {}, "codes": {}}})", json_string(plan.device),
              json_string(plan.backend), json_list(plan.kernels, explained_kernel_json, ",\n"),
              json_list(plan.codes, code_json, ",\n"));
}

void write_page(const std::filesystem::path& path, const std::vector<Explanation>& plans) {
  const std::string data = json_list(plans, plan_json, ",\n");
  const std::map<std::string_view, std::string_view> parts{
#include "inspect/viewer.inc"
      {"plans", data}};
  std::string page;
  std::string_view rest = parts.at("page.html");
  for (size_t start = 0; (start = rest.find("{{")) != rest.npos; rest.remove_prefix(rest.find("}}") + 2)) {
    page.append(rest.substr(0, start)).append(parts.at(rest.substr(start + 2, rest.find("}}") - start - 2)));
  }
  support::replace_file(path, page.append(rest));
}

}  // namespace

void explain(const std::vector<Tensor>& tensors, const std::filesystem::path& page) {
  write_page(page, detail::explanations_of(tensors));
}
void explain(std::initializer_list<Tensor> tensors, const std::filesystem::path& page) {
  explain(std::vector(tensors), page);
}
void explain(const Tensor& tensor, const std::filesystem::path& page) { explain({tensor}, page); }

void explain(const TensorProgram& program, const std::map<std::string, Tensor>& inputs,
             const std::filesystem::path& page) {
  write_page(page, detail::explanations_of(program, inputs));
}

}  // namespace mind

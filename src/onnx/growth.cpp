#include "onnx/growth.h"

#include <algorithm>
#include <map>

#include "onnx/graph.h"
#include "onnx/survey.h"
#include "support/format.h"

namespace mind::onnx {
namespace {

using google::protobuf::RepeatedPtrField;

constexpr int most_nodes = 1'000'000;
/// A model may grow by `free_growth` bytes, and `greatest_growth` for each byte of its files.
constexpr int free_growth = 1 << 28, greatest_growth = 1024;

/// Of a part of a model, once its functions are inlined. The sums are doubles, which cannot wrap around.
struct Weight {
  double nodes = 0, bytes = 0;
  /// The attributes that stand for one of the call's, and so copy it.
  double references = 0;
  int depth = 0;

  void operator+=(const Weight& other) {
    nodes += other.nodes;
    bytes += other.bytes;
    references += other.references;
    depth = std::max(depth, other.depth);
  }
};

/// Tensors and graphs are shared, not copied.
double copied_bytes(const RepeatedPtrField<proto::Attribute>& attributes) {
  size_t most = 0;
  for (const proto::Attribute& attribute : attributes) {
    const size_t shared = attribute.t().ByteSizeLong() + attribute.g().ByteSizeLong();
    most = std::max(most, attribute.ByteSizeLong() - shared);
  }
  return static_cast<double>(most);
}

class Scales {
 public:
  Scales(const proto::Model& file, std::filesystem::path origin) : functions_(file), origin_(std::move(origin)) {}

  /// `level` counts the graphs and calls around it. An inner graph's own bytes count as those of its node.
  Weight weigh(const proto::Graph& graph, int level) {
    Weight weight = weigh(graph.node(), level);
    for (const proto::Tensor& tensor : graph.initializer()) weight += weigh(tensor);
    for (const proto::SparseTensor& tensor : graph.sparse_initializer()) weight += weigh(tensor);
    return weight;
  }

  /// Of the files that what has been weighed reads.
  double external_bytes() const {
    double bytes = 0;
    for (const auto& [path, size] : external_) bytes += static_cast<double>(size);
    return bytes;
  }

 private:
  static void check_level(int level) {
    if (level <= most_nesting) return;
    support::fail<FormatError>("its functions call themselves, or nest more than {} deep", most_nesting);
  }

  Weight weigh(const proto::Tensor& tensor) {
    const std::optional<std::filesystem::path> path = external_file(tensor, origin_);
    if (!path) return {};
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(*path, error);
    // Decoding tells of a file that is too short or cannot be read.
    return {.bytes = static_cast<double>(std::min(decoded_bytes(tensor), external_[*path] = error ? 0 : size))};
  }

  Weight weigh(const proto::SparseTensor& tensor) {
    Weight weight{.bytes = static_cast<double>(decoded_bytes(tensor))};
    weight += weigh(tensor.values());
    weight += weigh(tensor.indices());
    return weight;
  }

  Weight weigh(const RepeatedPtrField<proto::Attribute>& attributes, int level) {
    Weight weight;
    for (const proto::Attribute& attribute : attributes) {
      if (!attribute.ref_attr_name().empty()) ++weight.references;
      if (attribute.has_t()) weight += weigh(attribute.t());
      if (attribute.has_sparse_tensor()) weight += weigh(attribute.sparse_tensor());
      if (attribute.has_g()) weight += weigh(attribute.g(), level + 1);
    }
    return weight;
  }

  Weight weigh(const RepeatedPtrField<proto::Node>& nodes, int level) {
    check_level(level);
    Weight weight{.nodes = static_cast<double>(nodes.size())};
    for (const proto::Node& node : nodes) {
      weight += weigh(node.attribute(), level);
      if (const proto::Function* function = functions_.called_by(node)) weight += weigh_call(node, *function, level);
    }
    check_level(level + weight.depth++);
    if (weight.nodes > most_nodes) support::fail<FormatError>("it has more than {} nodes", most_nodes);
    return weight;
  }

  Weight weigh_call(const proto::Node& call, const proto::Function& function, int level) {
    Weight weight = weigh(function, level + 1);
    weight.bytes += weight.references * copied_bytes(call.attribute());
    const auto is_written_out = [](const proto::Attribute& attribute) { return attribute.ref_attr_name().empty(); };
    if (std::ranges::all_of(call.attribute(), is_written_out)) weight.references = 0;
    return weight;
  }

  Weight weigh(const proto::Function& function, int level) {
    if (const auto found = known_.find(&function); found != known_.end()) return found->second;
    Weight weight = weigh(function.node(), level);
    weight += weigh(function.default_attribute(), level - 1);
    weight.bytes += static_cast<double>(function.ByteSizeLong());
    weight.bytes += weight.references * copied_bytes(function.default_attribute());
    return known_[&function] = weight;
  }

  Functions functions_;
  std::filesystem::path origin_;
  std::map<const proto::Function*, Weight> known_;
  std::map<std::filesystem::path, size_t> external_;
};

}  // namespace

void check_growth(const proto::Model& file, const std::filesystem::path& origin) {
  Scales scales(file, origin);
  const double bytes = scales.weigh(file.graph(), 0).bytes;
  const double stored = static_cast<double>(file.ByteSizeLong()) + scales.external_bytes();
  if (bytes <= free_growth + greatest_growth * stored) return;
  support::fail<FormatError>(
      "its functions, sparse tensors and external data would take {:.0f} bytes, which is more than {} and {} times "
      "the size of its files",
      bytes, free_growth, greatest_growth);
}

}  // namespace mind::onnx

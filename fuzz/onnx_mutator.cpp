#include "onnx_mutator.h"

#include <schema.pb.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <random>

#include "mind/memory.h"
#include "onnx/operators/tables.h"
#include "onnx/types.h"

namespace fuzz {
namespace {

using namespace mind;

constexpr std::string_view integer_names = R"(allowzero antialias axis batch_axis batch_dims block_size blocksize
    ceil_mode center_point_box count_include_pad detect_negative dtype end exclude_outside exclusive fmod group
    ignore_index input_forget interleaved inverse is_causal k keepdims kv_num_heads largest layout linear_before_reset
    max_gram_length max_skip_count min_gram_length new_axis noop_with_empty_axes num_groups num_heads num_scan_inputs
    offset_group onesided output_dtype output_height p periodic precision q_num_heads qk_matmul_output_mode reverse
    rotary_embedding_dim sample_size sampling_ratio saturate select_last_index size sorted start stash_type
    storage_order time_axis to training_mode transA transB upper value_int)";
constexpr std::string_view list_names = R"(axes dilations ends kernel_shape output_padding output_shape pads perm
    pooled_shape scan_input_axes scan_output_axes scan_output_directions shape split starts strides value_ints)";
constexpr std::string_view real_names = "alpha beta bias clip epsilon high momentum scale softcap spatial_scale";
constexpr std::string_view text_names = R"(approximate auto_pad coordinate_transformation_mode direction equation
    keep_aspect_ratio_policy mode nearest_mode padding_mode reduction)";
constexpr std::string_view text_values = R"(CRD IDF LEFT SAME_LOWER SAME_UPPER VALID add align_corners asymmetric avg
    bidirectional border ceil circular cubic edge floor linear max mul nearest none not_larger reflect reflection
    reverse sum tanh tf_crop_and_resize wrap ii ...i,...i)";

std::vector<std::string_view> operator_types() {
  std::vector<std::string_view> types;
  for (const onnx::Operators table : onnx::operator_tables()) {
    for (const onnx::Operator& entry : table) types.push_back(entry.type());
  }
  return types;
}

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }

  void change(proto::Model& model) {
    if (below(24) == 0 && model.opset_import_size() > 0) {
      return model.mutable_opset_import(0)->set_version(1 + static_cast<int64_t>(below(26)));
    }
    if (below(3) == 0 && model.functions_size() > 0) {
      proto::Function& function = any(*model.mutable_functions());
      return change_nodes(*function.mutable_node(), {function.input().begin(), function.input().end()});
    }
    change(*model.mutable_graph());
  }

 private:
  using Nodes = google::protobuf::RepeatedPtrField<proto::Node>;

  template <class List>
  auto any(List&& list) -> decltype(*list.begin()) {
    return *(list.begin() + static_cast<int>(below(list.size())));
  }

  /// Small, or near where arithmetic overflows. Those between would only make a valid model slow.
  int64_t integer() {
    if (below(5) != 0) return static_cast<int64_t>(below(9)) - 2;
    const uint64_t near = (uint64_t{1} << any(std::array{20, 31, 31, 32, 48, 55, 62, 63, 63})) + below(3) - 1;
    return static_cast<int64_t>(below(3) == 0 ? -near : near);
  }

  float real() { return any(std::array<float, 11>{0, 0.5, 1, 2, -1, 1e-9, 1e-40, 1e7, 3e38, -INFINITY, NAN}); }

  void change(google::protobuf::RepeatedField<int64_t>& list) {
    const size_t choice = below(6);
    if (list.empty() || choice == 0) return list.Add(integer());
    choice == 1 ? list.RemoveLast() : void(any(list) = integer());
  }

  /// Gives a tensor of a few elements, of its type and shape, new ones.
  void fill(proto::Tensor& tensor) {
    const DType dtype = onnx::dtype_of_code(tensor.data_type()).value_or(u8);
    double count = 1;
    for (const int64_t extent : tensor.dims()) count *= static_cast<double>(extent);
    if (!(count >= 0 && count <= 64)) return;
    const size_t width = element_size(dtype), kept = tensor.raw_data().size() / width, changed = below(kept + 1);
    std::string& bytes = *tensor.mutable_raw_data();
    bytes.resize(static_cast<size_t>(count) * width);
    for (size_t i = 0; i < bytes.size() / width; ++i) {
      if (i < kept && i != changed) continue;
      const int64_t whole = i < kept ? integer() : static_cast<int64_t>(below(4));
      const float fraction = real();
      std::memcpy(&bytes[i * width], dtype == f32 ? static_cast<const void*>(&fraction) : &whole, width);
    }
  }

  int32_t element_type() { return static_cast<int32_t>(1 + below(19)); }

  void change(proto::Tensor& tensor) {
    if (below(8) == 0) tensor.set_data_type(element_type());
    if (below(4) == 0) change(*tensor.mutable_dims());
    fill(tensor);
  }

  void change(proto::Type::OfTensor& type) {
    auto& axes = *type.mutable_shape()->mutable_dim();
    const size_t choice = below(8);
    if (choice == 0) return type.set_elem_type(element_type());
    if (choice == 1 || axes.empty()) return axes.Add()->set_dim_value(integer());
    choice == 2 ? axes.RemoveLast() : any(axes).set_dim_value(integer());
  }

  /// Operators need their settings before they run, and a trace stops at one that is an input.
  void make_constant(proto::Graph& graph, const proto::ValueInfo& input) {
    proto::Tensor tensor;
    tensor.set_name(input.name());
    tensor.set_data_type(input.type().tensor_type().elem_type());
    for (const auto& axis : input.type().tensor_type().shape().dim()) tensor.add_dims(axis.dim_value());
    fill(tensor);
    if (tensor.has_raw_data() && std::ranges::count(graph.initializer(), input.name(), &proto::Tensor::name) == 0) {
      *graph.add_initializer() = tensor;
    }
  }

  void change(proto::Graph& graph) {
    const size_t choice = below(20);
    if (choice < 4 && graph.initializer_size() > 0) return change(any(*graph.mutable_initializer()));
    if (choice < 8 && graph.input_size() > 0) {
      return change(*any(*graph.mutable_input()).mutable_type()->mutable_tensor_type());
    }
    if (choice == 8 && graph.sparse_initializer_size() > 0) {
      return change(*any(*graph.mutable_sparse_initializer()).mutable_dims());
    }
    if (choice < 11 && graph.input_size() > 0) {
      const auto first = static_cast<int>(below(graph.input_size()));
      for (int i = first; i < graph.input_size(); ++i) make_constant(graph, graph.input(i));
      return;
    }
    Strings names;
    for (const proto::ValueInfo& input : graph.input()) names.push_back(input.name());
    for (const proto::Tensor& tensor : graph.initializer()) names.push_back(tensor.name());
    change_nodes(*graph.mutable_node(), names);
  }

  void change(proto::Attribute& attribute) {
    static const Strings texts = words_of(text_values);
    if (attribute.has_g()) return change(*attribute.mutable_g());
    if (attribute.has_t()) return change(*attribute.mutable_t());
    if (attribute.has_i()) return attribute.set_i(integer());
    if (attribute.has_f()) return attribute.set_f(real());
    if (attribute.has_s()) return attribute.set_s(any(texts));
    attribute.floats().empty() ? change(*attribute.mutable_ints()) : void(any(*attribute.mutable_floats()) = real());
  }

  void add_attribute(proto::Node& node) {
    static const std::array<Strings, 4> names = {words_of(integer_names), words_of(real_names), words_of(text_names),
                                                 words_of(list_names)};
    const size_t kind = any(std::array{0, 0, 0, 0, 1, 2, 3, 3});
    proto::Attribute& attribute = *node.add_attribute();
    attribute.set_name(any(names[kind]));
    if (kind == 0) attribute.set_i(0);
    if (kind == 1) attribute.set_f(0);
    if (kind == 2) attribute.set_s("");
    for (size_t i = kind == 3 ? below(4) : 0; i > 0; --i) attribute.add_ints(1);
    change(attribute);
  }

  /// `names` are what the nodes may read, besides each other.
  void change_nodes(Nodes& nodes, Strings names) {
    static const std::vector<std::string_view> types = operator_types();
    if (nodes.empty()) return;
    proto::Node& node = any(nodes);
    names.emplace_back();
    for (auto earlier = nodes.begin(); &*earlier != &node; ++earlier) {
      names.insert(names.end(), earlier->output().begin(), earlier->output().end());
    }
    const std::string fresh = "v" + std::to_string(below(100));
    switch (below(14)) {
      case 0:
      case 1: return node.set_op_type(std::string(any(types)));
      case 2: return node.add_input(any(names));
      case 3: return node.input().empty() ? void() : node.mutable_input()->RemoveLast();
      case 4: return node.input().empty() ? void() : void(any(*node.mutable_input()) = any(names));
      case 5:
        return below(2) == 0 || node.output().empty() ? node.add_output(fresh) : node.mutable_output()->RemoveLast();
      case 6: return insert_before(nodes, node, any(types), fresh);
      case 7:
      case 8: return add_attribute(node);
      default: return node.attribute().empty() ? add_attribute(node) : change(any(*node.mutable_attribute()));
    }
  }

  /// Passes one of the reader's inputs through a new node.
  void insert_before(Nodes& nodes, proto::Node& reader, std::string_view type, const std::string& name) {
    if (reader.input().empty()) return;
    proto::Node& node = *nodes.Add();
    node.set_op_type(std::string(type));
    *node.mutable_input() = reader.input();
    node.add_output(any(*reader.mutable_input()) = name);
  }

  std::minstd_rand random_;
};

}  // namespace

bool mutate_model(std::string& input, uint32_t seed) {
  Mutator mutator(seed);
  proto::Model model;
  if (mutator.below(6) == 0 || !model.ParseFromString(input) || !model.has_graph()) return false;
  mutator.change(model);
  input = model.SerializeAsString();
  return true;
}

Strings onnx_words() {
  return words_of(support::join(std::array{integer_names, list_names, real_names, text_names, text_values}, " "));
}

}  // namespace fuzz

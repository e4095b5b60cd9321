#include "jit/archive.h"

#include "mind/error.h"
#include "support/format.h"
#include "uop/node_table.h"
#include "uop/rewrite.h"

namespace mind::exec {
namespace {

constexpr size_t most_archive_bytes = 1 << 28, most_archive_items = 1 << 22;

[[noreturn]] void refuse_node() { throw Error("an archive holds a node that cannot be read"); }

size_t elementwise_sources(uop::Op op) {
  using enum uop::Op;
  if (op == Where || op == Fma) return 3;
  return op < Add || (op >= Abs && op <= Erf) ? 1 : 2;
}

bool has_slot(const uop::UOp& tuple, int slot) {
  using enum uop::Op;
  const uop::UOp& list = tuple.is(Loop) ? tuple[1] : tuple.is(Tree) ? tuple[2] : tuple;
  const int first = tuple.is(Loop) || tuple.is(Tree) || tuple.is(Tuple) ? 0 : 1;
  return slot >= 0 && slot < std::ssize(list.sources()) - first;
}

/// Whether the node has all that `make` looks at, which checks nothing.
bool can_make(uop::Op op, const uop::UOps& sources, const uop::Payload& payload) {
  using namespace uop;
  if (static_cast<int>(op) >= op_count || is_tensor_op(op)) return false;
  if (is_elementwise(op)) return sources.size() == elementwise_sources(op);
  const auto* slot = std::get_if<Slot>(&payload);
  const auto* axis = std::get_if<Axis>(&payload);
  switch (op) {
    case Op::Const: return std::holds_alternative<Literal>(payload);
    case Op::Symbol: return std::holds_alternative<Variable>(payload);
    case Op::Place: return std::holds_alternative<Position>(payload);
    case Op::Number:
    case Op::Operand: return slot != nullptr;
    case Op::Buffer: return sources.size() == 1 && std::holds_alternative<Binding>(payload);
    case Op::Swap: return sources.size() == 2 && std::holds_alternative<Permutation>(payload);
    case Op::Get: return sources.size() == 1 && slot != nullptr && has_slot(sources[0], slot->index);
    case Op::Range: return !sources.empty() && axis != nullptr && static_cast<size_t>(axis->id) < AxisSet().size();
    case Op::Loop:
    case Op::Tree: return sources.size() >= 3 && sources[0].is(Op::Range);
    case Op::If: return sources.size() == 3;
    case Op::Tuple:
    case Op::Group:
    case Op::Scratch:
    case Op::Lanes:
    case Op::Barrier:
    case Op::Machine: return true;
    default: return !sources.empty();
  }
}

bool is_known_type(uop::Type type) {
  const bool is_public = type.dtype >= bool_ && type.dtype <= f64;
  return type.lanes >= 1 && (is_public || type.dtype == uop::index_type || type.dtype == uop::void_type);
}

/// `index` counts the kinds of payload.
template <size_t kind = 0>
uop::Payload read_payload(Reader& reader, size_t index) {
  if constexpr (kind == std::variant_size_v<uop::Payload>) {
    refuse_node();
  } else if constexpr (std::is_same_v<std::variant_alternative_t<kind, uop::Payload>, uop::Identity>) {
    return read_payload<kind + 1>(reader, index);  // its object is not in the bytes
  } else {
    if (index != kind) return read_payload<kind + 1>(reader, index);
    std::variant_alternative_t<kind, uop::Payload> payload{};
    reader(payload);
    return payload;
  }
}

}  // namespace

void Writer::write(const uop::UOp& graph) {
  const std::vector<const uop::UOp*> order = uop::borrowed_order(graph);
  uop::NodeTable<uint32_t> places;
  uint32_t written = 0;
  write(order.size());
  for (const uop::UOp* node : order) {
    const uop::Payload& payload = (*node)->payload;
    (*this)(node->op(), node->dtype(), node->lanes(), static_cast<uint8_t>(payload.index()), node->sources().size());
    for (const uop::UOp& source : node->sources()) write(*places.find(source));
    std::visit([&](const auto& held) { write(held.fields()); }, payload);
    places.insert(*node).first = written++;
  }
}

void Writer::write(const uop::Target& target) {
  // Bound by position, so that a new field cannot be left out of a key unnoticed.
  const auto& [language, architecture, processors, subgroup_size, workgroup_bytes, vector_bytes, vector_registers,
               level1_bytes, level2_bytes, access_bytes, has_shuffles, only_words, exact_floats, most_threads,
               most_buffers, most_buffer_bytes, most_iterations, matrix_unit, multiplies_fp8, allows_tf32,
               converts_halves] = target;
  (*this)(language, architecture, processors, subgroup_size, workgroup_bytes, vector_bytes, vector_registers,
          level1_bytes, level2_bytes, access_bytes, has_shuffles, only_words, exact_floats, most_threads, most_buffers,
          most_buffer_bytes, most_iterations, matrix_unit, multiplies_fp8, allows_tf32, converts_halves);
}

void Writer::write(const std::string& text) {
  write(text.size());
  bytes_ += text;
}

Reader::Reader(std::string_view bytes) : rest_(bytes) {
  if (bytes.size() > most_archive_bytes) support::fail<Error>("an archive is longer than {} bytes", most_archive_bytes);
}

std::string_view Reader::take(size_t bytes) {
  if (bytes > rest_.size()) throw Error("an archive ends too soon");
  return std::exchange(rest_, rest_.substr(bytes)).substr(0, bytes);
}

size_t Reader::take_count() {
  size_t count = 0;
  read(count);
  if (count > most_archive_items - items_) {
    support::fail<Error>("an archive has more than {} items", most_archive_items);
  }
  items_ += count;
  return count;
}

void Reader::read(uop::UOp& graph) {
  uop::UOps nodes;
  for (size_t count = take_count(); count > 0; --count) {
    uop::Op op{};
    uop::Type type;
    uint8_t kind = 0;
    std::vector<uint32_t> places;
    (*this)(op, type.dtype, type.lanes, kind, places);
    uop::UOps sources;
    for (const uint32_t place : places) {
      if (place >= nodes.size()) refuse_node();
      sources.push_back(nodes[place]);
    }
    uop::Payload payload = read_payload(*this, kind);
    if (!is_known_type(type) || !can_make(op, sources, payload)) refuse_node();
    const uop::UOp& node = nodes.emplace_back(uop::make(op, type, std::move(sources), std::move(payload)));
    // The bounds of later nodes are worked out on the premise that no interval is empty.
    if (node.type() != type || node.bounds().min > node.bounds().max) refuse_node();
  }
  if (nodes.empty()) throw Error("an archive holds a graph with no node");
  graph = nodes.back();
}

void Reader::read(bool& truth) {
  const char byte = take(1)[0];
  if (byte != 0 && byte != 1) throw Error("an archive holds a bool that is neither 0 nor 1");
  truth = byte == 1;
}

void Reader::read(std::string& text) {
  size_t bytes = 0;
  read(bytes);
  text = take(bytes);
}

}  // namespace mind::exec

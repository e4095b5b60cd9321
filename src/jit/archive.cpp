#include "jit/archive.h"

#include "mind/error.h"
#include "uop/node_table.h"
#include "uop/rewrite.h"

namespace mind::exec {
namespace {

/// `index` counts the kinds of payload.
template <size_t kind = 0>
uop::Payload read_payload(Reader& reader, size_t index) {
  if constexpr (kind == std::variant_size_v<uop::Payload>) {
    throw Error("an archive holds a node that cannot be read");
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

std::string_view Reader::take(size_t bytes) {
  if (bytes > rest_.size()) throw Error("an archive ends too soon");
  return std::exchange(rest_, rest_.substr(bytes)).substr(0, bytes);
}

void Reader::read(uop::UOp& graph) {
  uop::UOps nodes;
  size_t count = 0;
  for (read(count); count > 0; --count) {
    uop::Op op{};
    uop::Type type;
    uint8_t kind = 0;
    std::vector<uint32_t> places;
    (*this)(op, type.dtype, type.lanes, kind, places);
    uop::UOps sources;
    for (const uint32_t place : places) {
      if (place >= nodes.size()) throw Error("an archive holds a node that cannot be read");
      sources.push_back(nodes[place]);
    }
    graph = nodes.emplace_back(uop::make(op, type, std::move(sources), read_payload(*this, kind)));
  }
}

void Reader::read(std::string& text) {
  size_t bytes = 0;
  read(bytes);
  text = take(bytes);
}

}  // namespace mind::exec

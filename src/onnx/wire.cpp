#include "onnx/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>
#include <limits>
#include <optional>

namespace mind::onnx {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr int most_wire_parts = 1 << 24;
/// Protobuf's own limit. A graph within a graph takes three levels.
constexpr int most_wire_levels = 100;

struct Member {
  Message outer;
  int field;
  Message inner;
};

std::optional<Message> member_of(Message outer, int field) {
  using enum Message;
  static constexpr auto members = std::to_array<Member>({
      {model, 7, graph},     {model, 25, function},     {graph, 1, node},       {graph, 5, tensor},
      {graph, 11, value},    {graph, 12, value},        {graph, 15, sparse},    {function, 7, node},
      {node, 5, attribute},  {function, 11, attribute}, {attribute, 5, tensor}, {attribute, 6, graph},
      {attribute, 14, type}, {attribute, 22, sparse},   {sparse, 1, tensor},    {sparse, 2, tensor},
      {value, 2, type},      {type, 1, of_tensor},      {type, 4, holding},     {type, 9, holding},
      {of_tensor, 2, shape}, {holding, 1, type},
  });
  for (const Member& member : members) {
    if (member.outer == outer && member.field == field) return member.inner;
  }
  return std::nullopt;
}

/// False if it is damaged.
bool count_parts(const support::Source& file, std::string_view bytes, Message kind, int level, int& parts) {
  if (level > most_wire_levels) file.fail("its messages are nested more than {} deep", most_wire_levels);
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  while (const uint32_t tag = stream.ReadTag()) {
    if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (!WireFormatLite::SkipField(&stream, tag)) return false;
      continue;
    }
    if (++parts > most_wire_parts) file.fail("it has more than {} messages and strings", most_wire_parts);
    int size = 0;
    if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size)) return false;
    const std::optional<Message> inner = member_of(kind, WireFormatLite::GetTagFieldNumber(tag));
    const std::string_view part = bytes.substr(stream.CurrentPosition() - size, size);
    if (inner && !count_parts(file, part, *inner, level + 1, parts)) return false;
  }
  return stream.ConsumedEntireMessage();
}

}  // namespace

void parse_message(const support::Source& file, Message kind, google::protobuf::MessageLite& message) {
  file.reject_other_formats();
  if (file.bytes.size() > std::numeric_limits<int>::max()) {
    file.fail("it is larger than the 2 GB that an ONNX file can hold; larger models have external data");
  }
  int parts = 0;
  if (!count_parts(file, file.bytes, kind, 0, parts) ||
      !message.ParseFromArray(file.bytes.data(), static_cast<int>(file.bytes.size()))) {
    file.fail("it is truncated or damaged, or is no ONNX file");
  }
}

}  // namespace mind::onnx

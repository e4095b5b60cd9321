// From a file's bytes to its message. They are counted first, since protobuf makes a hundred bytes of an empty message.
#pragma once

#include <google/protobuf/message_lite.h>

#include "support/source.h"

namespace mind::onnx {

/// The messages of schema.proto that hold others.
enum class Message { model, graph, function, node, attribute, tensor, sparse, value, type, of_tensor, shape, holding };

/// Throws FormatError for a file that is damaged, too large, of too many parts or nested too deep.
void parse_message(const support::Source& file, Message kind, google::protobuf::MessageLite& message);

}  // namespace mind::onnx

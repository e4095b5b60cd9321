// The protocol's messages as HTTP bodies: JSON, which the binary extension follows with the bytes of tensors.
#pragma once

#include "serve/messages/protocol.h"

namespace mind::serve {

/// Says how much of a body is JSON.
inline constexpr const char* json_length_header = "Inference-Header-Content-Length";

struct Body {
  std::string bytes;
  /// Only where tensors follow.
  std::optional<size_t> json_length = {};
};

Request read_json_request(const Body& body);

/// `outputs` are those that the request asks for, in its order.
Body json_response(const std::string& model, const Request& request, const Arrays& outputs);
std::string json_server_metadata();
std::string json_model_metadata(const std::string& model, const TensorProgram& program);
std::string json_error(const std::string& cause);

}  // namespace mind::serve

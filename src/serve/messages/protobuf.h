// The protocol's messages as gRPC carries them.
#pragma once

#include "serve/messages/protocol.h"

namespace mind::serve {

struct ProtobufRequest {
  std::string model, version;
  Request request;
};

/// Of ModelInfer, ModelReady or ModelMetadata.
ProtobufRequest read_protobuf_request(std::string_view bytes);

/// With raw contents.
std::string protobuf_response(const std::string& model, const Request& request, Arrays outputs);
std::string protobuf_health(bool holds);
std::string protobuf_server_metadata();
std::string protobuf_model_metadata(const std::string& model, const TensorProgram& program);

}  // namespace mind::serve

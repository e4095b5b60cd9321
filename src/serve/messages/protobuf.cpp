#include "serve/messages/protobuf.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <utility>

#include "inference.pb.h"

namespace mind::serve {
namespace {

/// Two bytes make an empty input, which takes a hundred once it is parsed.
constexpr int most_fields = 1 << 16;

wire::Request parse_message(std::string_view bytes) {
  const int size = static_cast<int>(bytes.size());
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()), size);
  for (int fields = 1; google::protobuf::internal::WireFormatLite::SkipField(&stream, stream.ReadTag()); ++fields) {
    if (fields > most_fields) refuse(Status::invalid, "the request has more than {} fields", most_fields);
  }
  wire::Request message;
  if (!message.ParseFromArray(bytes.data(), size)) refuse(Status::invalid, "the request is no message of the protocol");
  return message;
}

/// The list that holds elements of this type. Narrow integers share one.
template <class T>
const auto& list_of(const wire::Elements& elements) {
  if constexpr (std::is_same_v<T, bool>) {
    return elements.bools();
  } else if constexpr (std::is_same_v<T, float>) {
    return elements.floats();
  } else if constexpr (std::is_same_v<T, double>) {
    return elements.doubles();
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return elements.integers();
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return elements.naturals();
  } else if constexpr (std::is_signed_v<T>) {
    return elements.small_integers();
  } else {
    return elements.small_naturals();
  }
}

std::string bytes_of_elements(const Array& input, const wire::Elements& elements) {
  std::string bytes;
  with_element_type(input, [&]<class T>(T /*zero*/) {
    for (const auto element : list_of<T>(elements)) {
      if (sizeof element > sizeof(T) && static_cast<T>(element) != element) {
        refuse(Status::invalid, "input '{}' holds {}, which is no {}", input.name, element, *datatype_of(input.dtype));
      }
      append_element(bytes, static_cast<T>(element));
    }
  });
  return bytes;
}

Arrays inputs_of(wire::Request& message) {
  const bool is_raw = message.raw_inputs_size() > 0;
  if (is_raw && message.raw_inputs_size() != message.inputs_size()) {
    refuse(Status::invalid, "the request has {} inputs, but raw contents for {}", message.inputs_size(),
           message.raw_inputs_size());
  }
  Arrays inputs;
  for (int i = 0; i < message.inputs_size(); ++i) {
    const wire::Tensor& given = message.inputs(i);
    if (is_raw && given.elements().ByteSizeLong() > 0) {
      refuse(Status::invalid, "input '{}' has both contents and raw contents", given.name());
    }
    Array input = declare_input(given.name(), given.datatype(), {given.shape().begin(), given.shape().end()});
    fill_input(input, is_raw ? std::move(*message.mutable_raw_inputs(i)) : bytes_of_elements(input, given.elements()));
    inputs.push_back(std::move(input));
  }
  return inputs;
}

void describe(wire::Tensor& tensor, const std::string& name, DType dtype, const std::vector<int64_t>& shape) {
  tensor.set_name(name);
  tensor.set_datatype(std::string(*datatype_of(dtype)));
  for (const int64_t extent : shape) tensor.add_shape(extent);
}

}  // namespace

ProtobufRequest read_protobuf_request(std::string_view bytes) {
  wire::Request message = parse_message(bytes);
  Request request{message.id(), inputs_of(message)};
  for (const wire::WantedOutput& output : message.outputs()) {
    check_output_parameter(output.parameter().key());
    request.outputs.push_back({output.name()});
  }
  return {message.model(), message.version(), std::move(request)};
}

std::string protobuf_response(const std::string& model, const Request& request, Arrays outputs) {
  wire::Response message;
  message.set_model(model);
  message.set_version(model_version);
  message.set_id(request.id);
  for (Array& output : outputs) {
    describe(*message.add_outputs(), output.name, output.dtype, output.shape);
    message.add_raw_outputs(std::move(output.bytes));
  }
  if (!std::in_range<int>(message.ByteSizeLong())) refuse(Status::too_large, "the answer is beyond protobuf's 2 GiB");
  return message.SerializeAsString();
}

std::string protobuf_health(bool holds) {
  wire::Health message;
  message.set_holds(holds);
  return message.SerializeAsString();
}

std::string protobuf_server_metadata() {
  wire::ServerMetadata message;
  message.set_name(server_name);
  message.set_version(server_version());
  message.add_extensions(binary_extension);
  return message.SerializeAsString();
}

std::string protobuf_model_metadata(const std::string& model, const TensorProgram& program) {
  wire::ModelMetadata message;
  message.set_name(model);
  message.add_versions(model_version);
  message.set_platform(server_name);
  for (const TensorSpec& spec : program.inputs()) {
    describe(*message.add_inputs(), spec.name, spec.dtype, extents_of(spec));
  }
  for (const TensorSpec& spec : program.outputs()) {
    describe(*message.add_outputs(), spec.name, spec.dtype, extents_of(spec));
  }
  return message.SerializeAsString();
}

}  // namespace mind::serve

// A request to the server: JSON, perhaps with binary tensors behind it, or a gRPC message. The inputs of one that is
// taken are written as an answer's outputs, which must read back as they were.
#include <algorithm>

#include "mind/memory.h"
#include "serve/messages/json.h"
#include "serve/messages/protobuf.h"
#include "target.h"

namespace fuzz {
namespace {

namespace serve = mind::serve;
using namespace std::string_literals;

serve::Request read_request(std::string_view input) {
#ifdef MIND_HAS_GRPC
  if (input.starts_with('\n')) return serve::read_protobuf_request(input).request;  // the tag of the model's name
#endif
  const std::vector<std::string_view> parts = parts_of(input, 2);
  return serve::read_json_request({std::string(parts[0]).append(parts[1]), parts[0].size()});
}

bool is_same_array(const serve::Array& one, const serve::Array& other) {
  return one.dtype == other.dtype && one.shape == other.shape && one.bytes == other.bytes;
}

serve::Arrays echoed(const serve::Arrays& arrays, bool as_binary) {
  serve::Body body = serve::json_response("", {.outputs_are_binary = as_binary}, arrays);
  body.bytes.replace(body.bytes.find(R"("outputs")"), 9, R"("inputs" )");
  try {
    return serve::read_json_request(body).inputs;
  } catch (const mind::Error& error) {
    require(false, error.what());
    throw;
  }
}

void parse_request(std::string_view input) {
  serve::Arrays arrays = read_request(input).inputs;
  for (const serve::Array& array : arrays) {
    require(array.bytes.size() == element_count(array) * element_size(array.dtype), "an input has all its bytes");
  }
  require(std::ranges::equal(arrays, echoed(arrays, true), is_same_array), "binary data reads back");
  std::erase_if(arrays,
                [](const serve::Array& array) { return array.dtype == mind::f16 || array.dtype == mind::bf16; });
  arrays = echoed(arrays, false);  // which makes all NaNs one
  require(std::ranges::equal(arrays, echoed(arrays, false), is_same_array), "JSON reads back");
}

Strings request_seeds() {
  return {
      R"({"id":"é","inputs":[{"name":"x","shape":[2,2],"datatype":"FP32","data":[[1,-0.0],["NaN",1e-40]]},
        {"name":"n","shape":[],"datatype":"UINT64","data":[18446744073709551615]},
        {"name":"b","shape":[1,2],"datatype":"BOOL","data":[true,false]}],"outputs":[{"name":"y"}]})",
      joined({R"({"inputs":[{"name":"x","shape":[2],"datatype":"FP16","parameters":{"binary_data_size":4}},
        {"name":"e","shape":[3,0],"datatype":"INT8","data":[]},
        {"name":"d","shape":[1],"datatype":"FP64","parameters":{"binary_data_size":8}}],
        "parameters":{"binary_data_output":true},"outputs":[{"name":"y","parameters":{"binary_data":false}}]})",
              "abcd12345678"}),
#ifdef MIND_HAS_GRPC
      "\n\1m\x1a\1i\x2a\15\n\1x\22\4FP32\x1a\2\1\2\x32\10\n\1y\22\3\n\1k\x3a\10abcdefgh"s,
      "\n\1m\22\0011\x2a\22\n\1x\22\4INT8\x1a\1\2\x2a\4\22\2\5\6"s,
#endif
  };
}

Strings request_words() {
  return words_of(R"("data": "shape": "parameters": "binary_data_size": "classification" "-Infinity" BF16 UINT8 INT64 )"
                  R"(BYTES null 1e999 1099511627776 -1 [[ ]] {} \ud800)");
}

const Registration request_target("request", {parse_request, request_seeds, request_words, 4096});

}  // namespace
}  // namespace fuzz

#include "mind/loader.h"

#include "mind/onnx.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind {

TensorProgram load_program(const std::filesystem::path& path, [[maybe_unused]] const LoadProgramOptions& options) {
  if (support::lowercase(path.extension().native()) == ".onnx") {
#ifdef MIND_HAS_ONNX
    return load_onnx(path, {.weights = options.weights, .bounds = options.bounds});
#else
    support::fail<FormatError>(
        "{}: this MIND was built without ONNX; install libprotobuf-dev and protobuf-compiler, and build it again",
        path.native());
#endif
  }
  support::fail<FormatError>("{}: the name of a model's file must end in .onnx", path.native());
}

}  // namespace mind

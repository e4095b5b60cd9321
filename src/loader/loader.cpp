#include "mind/loader.h"

#include "mind/language.h"
#include "mind/onnx.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind {

TensorProgram load_program(const std::filesystem::path& path, const LoadProgramOptions& options) {
  const std::string extension = support::lowercase(path.extension().native());
  if (extension == ".mind") return load_source(path, {options.function, options.weights, options.bounds});
  if (extension == ".onnx") {
    if (!options.function.empty())
      support::fail<Error>("{}: an ONNX model has no functions to choose from", path.native());
#ifdef MIND_HAS_ONNX
    return load_onnx(path, {.weights = options.weights, .bounds = options.bounds});
#else
    support::fail<FormatError>(
        "{}: this MIND was built without ONNX; install libprotobuf-dev and protobuf-compiler, and build it again",
        path.native());
#endif
  }
  support::fail<FormatError>("{}: the name of a model's file must end in .onnx or .mind", path.native());
}

}  // namespace mind

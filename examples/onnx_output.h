// The examples' `--export`, which needs the optional component mind::onnx.
#pragma once

#include <mind/onnx.h>

#ifdef HAVE_ONNX
inline constexpr bool have_onnx = true;
#else
inline constexpr bool have_onnx = false;
#endif

/// An empty path asks for nothing. A program makes this first, so that it fails before its work and not after.
class OnnxOutput {
 public:
  explicit OnnxOutput(std::filesystem::path path) : path_(std::move(path)) {
    if (wanted() && !have_onnx) throw mind::Error("--export needs a build with protobuf and protoc");
  }

  bool wanted() const { return !path_.empty(); }
  void save([[maybe_unused]] const mind::TensorProgram& program) const {
    if constexpr (have_onnx) mind::save_onnx(path_, program);
  }

 private:
  std::filesystem::path path_;
};

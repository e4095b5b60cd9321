// The double's hiprtc, which is inside its runtime as in ROCm 5.2. The host's clang builds each kernel as a library.
#include <dlfcn.h>
#include <hip/hiprtc.h>

#include <atomic>
#include <cstring>
#include <string>

#include "hip_module.h"
#include "support/file.h"
#include "support/format.h"
#include "support/process.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name): ROCm's names

struct _hiprtcProgram {
  std::string source, file;
  /// Unlike the expression, as a mangled name would be, unless the kernel is extern "C".
  std::string lowered = {};
  std::string expression = {}, log = {}, code = {};
};

namespace {

using namespace mind::support;

/// A library follows it.
struct CodeHeader {
  char architecture[56];
  size_t bytes;
};

/// Shared memory whose size comes with the launch gets as many elements as there can be bytes.
std::string with_static_memory(std::string source) {
  const size_t start = source.find("extern __shared__");
  return start == source.npos ? source : source.insert(source.find(']', start), "65536").erase(start, 6);
}

std::string translation_unit(const _hiprtcProgram& program) {
  const auto mentions = [&](const char* word) { return program.source.find(word) != std::string::npos; };
  return text(
      "#include \"{}/hip_language.h\"\n#line 1 \"{}\"\n{}\n"
      "extern \"C\" const HipKernel hip_kernel = HipEntry<{}>::describe(\"{}\", {});\n",
      MIND_DOUBLES_DIR, program.file, with_static_memory(program.source), program.expression, program.lowered,
      mentions("__syncthreads") || mentions("__shfl"));
}

template <class T>
hiprtcResult give(T* result, T value) {
  *result = value;
  return HIPRTC_SUCCESS;
}

hiprtcResult give_bytes(char* result, const std::string& bytes) {
  bytes.copy(result, bytes.size());
  return HIPRTC_SUCCESS;
}

// Releases differ in how much of it is const.
template <class Names>
Names names_of(hiprtcResult (*)(hiprtcProgram, int, Names));
using Names = decltype(names_of(hiprtcCompileProgram));

}  // namespace

void* load_code_object(const void* image, const char* architecture) {
  const auto* header = static_cast<const CodeHeader*>(image);
  if (std::strcmp(header->architecture, architecture) != 0) return nullptr;
  static std::atomic<int> loaded = 0;  // dlopen would take a path that it has seen for the same library
  const TemporaryDirectory folder;
  const auto path = folder.path() / text("{}.so", loaded++);
  write_file(path, {reinterpret_cast<const char*>(header + 1), header->bytes});
  return dlopen(path.c_str(), RTLD_NOW);
}

hiprtcResult hiprtcVersion(int* major, int* minor) { return give(major, *minor = 0); }
const char* hiprtcGetErrorString(hiprtcResult /*result*/) { return "HIPRTC_ERROR"; }

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* file, int /*headers*/,
                                 Names /*texts*/, Names /*names*/) {
  return give(program, new _hiprtcProgram{source, file});
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  delete *program;
  return give<hiprtcProgram>(program, nullptr);
}

hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char* expression) {
  program->expression = expression;
  program->lowered = (program->source.find("extern \"C\"") == std::string::npos ? "_Z" : "") + program->expression;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, Names options) {
  CodeHeader header{};
  for (int i = 0; i < count; ++i) (void)std::sscanf(options[i], "--offload-arch=%55s", header.architecture);
  const TemporaryDirectory folder;
  const auto source = folder.path() / "kernel.cpp", library = folder.path() / "kernel.so";
  write_file(source, translation_unit(*program));
  // It contracts where the source lets it, as HIP's compiler does by default.
  const Outcome outcome = run_program({MIND_DOUBLES_CLANG, "-std=c++17", "-O1", "-march=native", "-Xclang",
                                       "-ffp-contract=fast-honor-pragmas", "-fno-math-errno", "-shared", "-fPIC",
                                       "-nostdlib", "-Wl,-Bsymbolic", source, "-o", library});
  program->log = outcome.output;
  const auto bytes = read_file(library);
  if (!bytes) return HIPRTC_ERROR_COMPILATION;
  header.bytes = bytes->size();
  program->code = std::string(reinterpret_cast<const char*>(&header), sizeof header) + *bytes;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char* /*expression*/, const char** name) {
  return give(name, program->lowered.c_str());
}
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) { return give(size, program->log.size()); }
hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) { return give_bytes(log, program->log); }
hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) { return give(size, program->code.size()); }
hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) { return give_bytes(code, program->code); }

// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

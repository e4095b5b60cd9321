#include "device/cpu/c_backend.h"

#include <gnu/lib-names.h>

#include <cstring>
#include <vector>

#include "device/cpu/thread_pool.h"
#include "mind/error.h"
#include "support/atomic_file.h"
#include "support/file.h"
#include "support/fork_safe_mutex.h"
#include "support/format.h"
#include "support/hash.h"
#include "support/library.h"
#include "support/process.h"
#include "support/weak_map.h"

namespace mind::device::cpu {
namespace {

using std::filesystem::path;
using Command = std::vector<std::string>;

path find_compiler(const std::string& requested) {
  constexpr std::string_view advice =
      "install clang or gcc (apt install clang), set MIND_CC to a C compiler, or set MIND_CPU_BACKEND to llvm or "
      "interp";
  if (!requested.empty()) {
    if (auto found = support::find_program(requested)) return *found;
    support::fail<DeviceError>("the C compiler '{}' (MIND_CC) was not found; {}", requested, advice);
  }
  if (auto found = support::find_program("clang")) return *found;
  for (int version = 30; version >= 11; --version) {
    if (auto found = support::find_program(support::text("clang-{}", version))) return *found;
  }
  if (auto found = support::find_program("cc")) return *found;
  support::fail<DeviceError>("neither clang nor cc is on PATH; {}", advice);
}

Command compile_command(const path& compiler, const Processor& processor) {
  Command command = {compiler, "-c", "-pipe", "-O2", "-fPIC", "-ffp-contract=off", "-fno-math-errno"};
  command.insert(command.end(), {"-fno-strict-aliasing", "-fno-stack-protector", "-Wno-psabi"});
  // Kernels are unrolled already. Letting clang unroll them further triples its time.
  command.push_back("-fno-unroll-loops");
#if defined(__x86_64__)
  command.push_back("-march=" + processor.name);
  // They are in vectors too, by x86's builtins. Clang would only move their addresses into vectors and out again.
  command.push_back("-fno-tree-slp-vectorize");
  // Otherwise clang splits each 512-bit vector in two on Intel's processors.
  if (processor.target.vector_bytes == 64) command.push_back("-mprefer-vector-width=512");
#else
  command.push_back("-mcpu=" + processor.name);
#endif
  return command;
}

/// Asked to link as well, clang starts a second copy of itself, which takes longer than a small kernel does.
/// Symbolic binding keeps a function of the process from standing in for a user's of the same name.
Command link_command(const path& compiler) {
  if (auto linker = support::find_program("ld")) return {*linker, "-shared", "-Bsymbolic"};
  return {compiler, "-shared", "-nostdlib", "-Wl,-Bsymbolic"};
}

void run_tool(Command command, const path& input, const path& output, const support::Stop& stop) {
  command.insert(command.end(), {input, "-o", output});
  support::Outcome outcome;
  try {
    outcome = support::run_program(command, stop);
  } catch (const Error& error) {
    throw DeviceError(error.what());
  }
  // Where the status is unknown the output tells: a tool that fails leaves none.
  const int status = outcome.status.value_or(0);
  if (status == 0 && std::filesystem::exists(output)) return;
  stop.check(command[0].c_str());
  const std::string ending = status > 128 ? support::text("crashed ({})", strsignal(status - 128)) : "failed";
  support::fail<CompileError>("{} {} on {}:\n{}", command[0], ending, input.filename().native(), outcome.output);
}

/// Makes the lines that follow those of this file.
std::string line_directive(const std::string& file) {
  const auto escaped = [](char letter) { return support::text("\\{:03o}", static_cast<unsigned char>(letter)); };
  return support::text("#line 1 \"{}\"\n", support::join(file, "", escaped));
}

/// A debugger that attaches later, or reads a core, needs the library in a file.
support::Library load_beside(const path& source_file, const std::string& binary) {
  const path file = path(source_file).replace_extension(support::digest(binary).hex().substr(0, 8) + ".so");
  support::replace_file(file, binary);
  return support::Library::open(file);
}

class CBackend final : public Backend {
 public:
  CBackend(const path& compiler, const Processor& processor)
      : target_(processor.target),
        compile_(compile_command(compiler, processor)),
        link_(link_command(compiler)),
        identity_(support::text("{}\n{}\n{}", support::file_identity(compiler), support::join(compile_, " "),
                                hardware_identity())) {}

  const uop::Target& target() const override { return target_; }
  std::string extension() const override { return "c"; }
  std::string identity() const override { return identity_; }

  std::string compile(const Source& source) const override { return compile_until(source, {}); }

  std::string compile_until(const Source& source, const support::Stop& stop) const override {
    const support::TemporaryDirectory folder;
    const path text = folder.path() / "kernel.c";
    const path object = folder.path() / "kernel.o";
    const path library = folder.path() / "kernel.so";
    const bool is_debugged = !source.debugged_file.empty();
    Command command = compile_;
    if (is_debugged) command.insert(command.end(), {"-gdwarf-4", "-O0"});
    support::write_file(text, is_debugged ? line_directive(source.debugged_file) + source.text : source.text);
    run_tool(command, text, object, stop);
    run_tool(link_, object, library, stop);
    if (auto binary = support::read_file(library)) return *std::move(binary);
    support::fail<CompileError>("cannot read what {} wrote", link_[0]);
  }

  /// Starting the compiler and the linker takes as long as compiling an eighth of this.
  size_t batch_bytes() const override { return 96 << 10; }

  std::string compile_batch(std::span<const Source> sources, const support::Stop& stop) const override {
    Source all;
    for (size_t i = 0; i < sources.size(); ++i)
      all.text += with_private_names(sources[i].text, support::text("_of_{}", i));
    return compile_until(all, stop);
  }

  std::shared_ptr<const Kernel> load(const Source& source, const std::string& binary) const override {
    const std::shared_ptr<support::Library> library =
        source.debugged_file.empty() ? library_of(binary)
                                     : std::make_shared<support::Library>(load_beside(source.debugged_file, binary));
    return make_kernel(library->function<Entry>(source.name), source.scratch_bytes, library);
  }

 private:
  /// The kernels of a batch share one.
  std::shared_ptr<support::Library> library_of(const std::string& binary) const {
    const support::Digest key = support::digest(binary);
    std::unique_lock lock(mutex_);
    if (auto loaded = libraries_.find(key)) return loaded;
    lock.unlock();
    auto library = std::make_shared<support::Library>(support::Library::load(binary));
    lock.lock();
    libraries_.insert(key, library);
    return library;
  }

  /// Kernels are linked against nothing, which is quicker, and find `fmaf` and the like in the process.
  const support::Library math_library_ = support::Library::open_globally(LIBM_SO);
  const uop::Target target_;
  const Command compile_, link_;
  const std::string identity_;
  mutable support::ForkSafeMutex mutex_;
  mutable support::WeakMap<support::Digest, support::Library, support::DigestHash> libraries_;
};

}  // namespace

std::string with_private_names(const std::string& source, const std::string& suffix) {
  std::string before, after;
  for (size_t start = 0, end = 0; (end = source.find('\n', start)) != std::string::npos; start = end + 1) {
    std::string_view line = std::string_view(source).substr(start, end - start);
    if (!line.starts_with("static ") && !line.starts_with("struct ")) continue;
    line = line.substr(0, line.starts_with("static ") ? line.rfind('(') : line.find(" {"));
    const std::string_view name = line.substr(line.rfind(' ') + 1);
    before += support::text("#define {0} {0}{1}\n", name, suffix);
    after += support::text("#undef {}\n", name);
  }
  return before + source + after;
}

std::unique_ptr<Backend> make_c_backend(const std::string& compiler, const Processor& processor) {
  return std::make_unique<CBackend>(find_compiler(compiler), processor);
}

}  // namespace mind::device::cpu

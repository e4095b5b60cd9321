// Traces, schedules and generates as `jit` does, and then fills the templates in place of compiling.
#include "mind/ahead_of_time.h"

#include <algorithm>
#include <cstring>

#include "aot/interface.h"
#include "aot/kernels.h"
#include "device/hip/rocm.h"
#include "support/float_scope.h"
#include "support/format.h"
#include "tensor/specs.h"
#include "tensor/thread_state.h"

namespace mind {
namespace aot {
namespace {

using support::text;

constexpr std::array stems{"cpu", "cuda", "hip", "webgpu"};

/// Lazy weights have to be computed. Where the host has no compiler, the interpreter gives the same bits.
std::optional<Runtime> runtime_if_no_compiler(const exec::Context& context) try {
  context.backend(exec::find_device("cpu"));
  return std::nullopt;
} catch (const DeviceError&) {
  RuntimeConfig config = context.config();
  config.cpu_backend = "interp";
  return std::make_optional<Runtime>(config);
}

/// The same function of inputs that have fewer dynamic axes, and with all its bounds.
TensorProgram narrowed_by(const AheadOfTimeOptions& options, const TensorProgram& program) {
  detail::ProgramDefinition definition{[program](const std::vector<Tensor>& inputs) { return program.forward(inputs); },
                                       program.inputs(), program.outputs(), program.weights(), options.fixed_extents};
  detail::check_definition(definition);
  definition.bounds = options.bounds;
  definition.bounds.insert(program.bounds().begin(), program.bounds().end());
  for (const auto& [name, extent] : options.fixed_extents) {
    definition.bounds.erase(name);
    for (TensorSpec& input : definition.inputs) std::ranges::replace(input.shape, AxisSpec(name), AxisSpec(extent));
  }
  return TensorProgram(std::move(definition));
}

std::string embedded(const std::string& file, const Naming& naming) {
  std::string source = naming.fill("#include \"model.h\"\n\n_Alignas(64) const uint64_t model_file[] = {");
  for (size_t offset = 0; offset < file.size(); offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &file[offset], sizeof word);
    source += text("{}{:#x},", offset % 48 == 0 ? "\n    " : "", word);
  }
  return source + "\n};\n";
}

class Builder {
 public:
  Builder(const TensorProgram& program, const AheadOfTimeOptions& options, const exec::Context& context)
      : options_(options),
        naming_(options.name),
        platform_(platform_for(options)),
        target_(context.narrowed(platform_.target)),
        traced_(detail::trace_program(program, {}, &target_)),
        schedule_(schedule::schedule(traced_.recording.request, target_)),
        memory_(traced_, schedule_),
        interface_(describe_interface(program, traced_, naming_)) {
    const bool takes_users_kernels = is_on_a_cpu() && traced_.recording.device->is_host();
    const auto list = [&](bool has_vectors) {
      listings_.push_back(list_plan(schedule_, traced_.recording.inputs.size(), memory_, interface_.shapes,
                                    {target_, has_vectors, takes_users_kernels, context.disk_cache()}));
    };
    list(true);
    if (is_on_a_cpu()) list(false);
  }

  Files files() && {
    const std::string& name = naming_.name();
    std::map<std::string, std::string> values = interface_.values;
    values["PLAN"] = plan_source(listings_, platform_, naming_, files_);
    files_[name + "_plan.c"] = naming_.fill_template("plan.c.in", values);
    // Everything that gives the weights their meaning, so that a file with other values for the same code is taken.
    const auto contents = [](const auto& file) { return file.second; };
    const support::Digest build = support::digest(support::join(files_, "", contents));

    files_[name + ".h"] = header();
    files_[name + "_plan.h"] = naming_.fill_template("plan.h.in", {{"CONSTANTS", constants(build)}});
    files_[name + ".c"] = runtime();
    const std::string& weights = files_[name + ".weights"] = memory_.take_file(build);
    if (options_.embed_weights) files_[name + "_embedded.c"] = embedded(weights, naming_);
    files_["CMakeLists.txt"] = cmake_lists();
    files_[name + "_example.c"] = naming_.fill_template("example.c", {{"ON_A_CPU", is_on_a_cpu() ? "1" : "0"}});
    return std::move(files_);
  }

 private:
  bool is_on_a_cpu() const { return platform_.kind == Platform::cpu; }
  std::string host_stem() const {
    return platform_.kind == Platform::cuda || platform_.kind == Platform::hip ? "gpu" : stems.at(platform_.kind);
  }

  template <class Field>
  int64_t most(Field field) const {
    return static_cast<int64_t>(std::invoke(field, *std::ranges::max_element(listings_, {}, field)));
  }

  int64_t packed_bytes() const { return std::max(schedule_.kept_bytes, aligned(1)); }

  /// Room for the fields of the weights or a session, which the templates assert to be enough.
  int64_t head_bytes() const {
    return aligned(1024 + 32 * (std::ssize(interface_.shapes) + most(&Listing::extents)) +
                   (is_on_a_cpu() ? 0 : 16 * std::ssize(listings_[0].kernels)));
  }

  std::string header() const {
    const auto words = [&](int64_t head, int64_t on_a_cpu) {
      return text("{}", aligned(head + (is_on_a_cpu() ? on_a_cpu : 0)) / 8);
    };
    const int64_t scratch = most(&Listing::scratch_bytes);
    std::map<std::string, std::string> values = interface_.values;
    values.insert({
        {"PLATFORM", platform_.description},
        {"FILE_BYTES", std::to_string(memory_.file_bytes())},
        {"WEIGHTS_WORDS", words(head_bytes(), packed_bytes() + most(&Listing::scratch_bytes_on_load))},
        {"SESSION_WORDS", words(head_bytes(), memory_.arena_bytes + memory_.state_bytes + scratch)},
        {"DEVICE_FUNCTIONS", naming_.fill_template(host_stem() + ".h.in", {{"WORKER_WORDS", words(512, scratch)}})},
        {"EMBEDDED", naming_.fill(options_.embed_weights ? "\n// The contents of model.weights, for model_load.\n"
                                                           "extern const uint64_t model_file[MODEL_FILE_BYTES / 8];\n"
                                                         : "")},
    });
    return naming_.fill_template("interface.h.in", values);
  }

  std::string constants(const support::Digest& build) const {
    const Listing& listing = listings_[0];
    size_t most_boxes = 0;
    bool kernels_wait = true;
    for (const auto& [code, is_users] : listing.kernels) {
      most_boxes = std::max(most_boxes, code->tile_maps.size());
      kernels_wait &= code->text.find("griddepcontrol.wait") != std::string::npos;
    }
    int64_t largest = 0;
    for (const schedule::Array& array : schedule_.arrays) {
      largest = std::max(largest, array.elements.bounds().max * uop::size_of(array.dtype));
    }
    const std::map<std::string, int64_t> numbers{
        {"ARENA_BYTES", memory_.arena_bytes},
        {"CHECKS_INDICES", memory_.checks_indices},
        {"DRAWS", traced_.recording.draws},
        {"EXTENTS", most(&Listing::extents)},
        {"HAS_LONG_LOOPS", listing.has_long_loops},
        {"HEAD_BYTES", head_bytes()},
        {"IS_CUDA", platform_.kind == Platform::cuda},
        {"KERNELS", listing.kernels.size()},
        {"KERNELS_WAIT", kernels_wait},
        {"LARGEST_ARRAY_BYTES", aligned(largest + 1)},
        {"MOST_BOXES", most_boxes},
        {"MOST_SLOTS", most(&Listing::most_slots)},
        {"PACKED_BYTES", packed_bytes()},
        {"PREDICATES", listing.predicates},
        {"STATE_BYTES", memory_.state_bytes},
    };
    const std::string define = naming_.fill("#define MODEL_PLAN_");
    std::string lines = text("{0}BUILD_LOW {1:#x}u\n{0}BUILD_HIGH {2:#x}u\n", define, build.low, build.high);
    for (const auto& [name, value] : numbers) lines += text("{}{} {}\n", define, name, value);
    return lines;
  }

  std::string runtime() const {
    std::vector<std::string> parts{"runtime.c.in", "checksum.h", "steps.c"};
    if (!is_on_a_cpu()) parts.emplace_back("transfers.c");
    parts.push_back(host_stem() + ".c");
    return support::join(parts, "\n", [&](const std::string& part) {
      return naming_.fill_template(part, {{"THREADS", naming_.fill_template("threads.c")}});
    });
  }

  std::string cmake_lists() const {
    std::vector<std::string> sources, hip_kernels;
    for (const auto& [file, contents] : files_) {
      if (file.ends_with(".c")) sources.push_back(file);
      if (file.ends_with(".hip")) hip_kernels.push_back(std::filesystem::path(file).stem());
    }
    const std::string rules =
        naming_.fill_template(text("{}.cmake", stems.at(platform_.kind)),
                              {{"KERNELS", support::join(hip_kernels, " ")},
                               {"HIP_OPTIONS", support::join(device::hip::hiprtc_options(target_.architecture), " ")}});
    return naming_.fill_template(
        "CMakeLists.txt.in",
        {{"NAME", naming_.name()}, {"SOURCES", support::join(sources, " ")}, {"DEVICE_RULES", rules}});
  }

  const AheadOfTimeOptions& options_;
  const Naming naming_;
  const Platform platform_;
  const uop::Target target_;
  const detail::TracedProgram traced_;
  const schedule::Schedule schedule_;
  Memory memory_;
  const Interface interface_;
  std::vector<Listing> listings_;
  Files files_;
};

}  // namespace
}  // namespace aot

void build_ahead_of_time(const std::filesystem::path& folder, const TensorProgram& program,
                         const AheadOfTimeOptions& options) {
  const TensorProgram narrowed = aot::narrowed_by(options, program);
  if (program.outputs().empty()) throw TraceError("the program has no outputs, so there is nothing to build");
  const exec::Context& context = detail::current_context();
  const std::optional<Runtime> interpreter = aot::runtime_if_no_compiler(context);
  const support::StrictFloatScope strict;  // or a subnormal constant could be printed as zero
  aot::write_folder(folder, options.name, aot::Builder(narrowed, options, context).files());
}

}  // namespace mind

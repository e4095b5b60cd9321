// The ways in: loading a program, and checking a file.
#include "language/module.h"
#include "mind/runtime.h"
#include "support/format.h"
#include "support/public_types.h"
#include "support/source.h"

namespace mind {
namespace {

using language::Entry;
using language::Module;

void require_capabilities(const Module& module, const Entry& entry) {
  std::vector<std::string> missing;
  for (const std::string& capability : entry.capabilities) {
    if (!Runtime::current().allows(capability)) missing.push_back(capability);
  }
  if (missing.empty()) return;
  support::fail<CapabilityError>(
      "{}: the program needs {}, which {} not granted; allow with --allow {}, or in RuntimeConfig",
      module.source().name, support::join(missing, " and "), missing.size() == 1 ? "was" : "were",
      support::join(missing, " --allow "));
}

}  // namespace

TensorProgram parse_source(std::string_view text, const SourceOptions& options, const std::string& name) {
  const auto module = std::make_shared<Module>(name, text);
  const Entry entry =
      options.for_training ? module->training_entry(options.function) : module->entry_named(options.function);
  require_capabilities(*module, entry);
  module->read_files(entry.items);
  module->initialise(options.weights);
  std::optional<detail::ProgramDefinition> definition = module->check(entry, options.bounds);
  for (const Entry& other : module->entries()) {
    if (other.item != entry.item && !module->is_called(other.item)) module->check(other);
  }
  module->throw_faults();
  if (!definition) support::fail<FormatError>("{}: the shapes of the inputs are unknown", name);
  return module->program(entry, *std::move(definition));
}

TensorProgram load_source(const std::filesystem::path& path, const SourceOptions& options) {
  return parse_source(support::map_file(path).bytes, options, path);
}

SourceSummary check_source(const std::filesystem::path& path, const std::map<std::string, Tensor>& weights) {
  const auto module = std::make_shared<Module>(path, support::map_file(path).bytes);
  const language::Syntax& syntax = module->syntax();
  if (Runtime::current().allows("fileread")) module->read_files(syntax.order);
  module->initialise(weights);
  SourceSummary summary{syntax.module};
  for (const Entry& entry : module->entries()) {
    const language::Item& item = syntax.items[entry.item];
    const bool is_function = item.kind == language::Item::Kind::function;
    // A helper may need its arguments to be constants. It is then no function that can be run.
    const auto definition = module->is_called(entry.item) && item.declared.name != "forward"
                                ? module->try_to_check(entry)
                                : module->check(entry);
    if (!definition) continue;
    summary.functions.push_back({is_function ? item.declared.name : "",
                                 item.takes_gradients,
                                 definition->inputs,
                                 definition->outputs,
                                 {entry.capabilities.begin(), entry.capabilities.end()}});
  }
  module->throw_faults();
  std::set<std::string> capabilities;
  for (const language::Item& item : syntax.items)
    capabilities.insert(item.capabilities.begin(), item.capabilities.end());
  summary.capabilities.assign(capabilities.begin(), capabilities.end());
  summary.is_complete = module->has_all_files();
  for (const auto& [name, tensor] : module->parameters())
    summary.parameters.push_back(support::spec_of_tensor(name, tensor));
  return summary;
}

}  // namespace mind

#include <deque>
#include <span>

#include "c/boundary.h"
#include "c/handles.h"
#include "mind/loader.h"

struct mind_program {
  mind_program(mind_runtime maker, mind::TensorProgram loaded) : runtime(std::move(maker)), program(std::move(loaded)) {
    for (const mind::TensorSpec& input : program.inputs()) inputs.emplace_back(input);
    for (const mind::TensorSpec& output : program.outputs()) outputs.emplace_back(output);
  }

  mind_runtime runtime;
  mind::TensorProgram program;
  std::deque<mind::c::Description> inputs, outputs;
};

namespace mind::c {
namespace {

LoadProgramOptions options_from(const mind_load_options& given) {
  LoadProgramOptions options;
  if (given.weights != nullptr) options.weights = given.weights->tensors();
  if (given.function != nullptr) options.function = given.function;
  if (given.bound_count == 0) return options;
  for (const auto& [name, bound] : std::span(non_null(given.bounds, "bounds"), given.bound_count)) {
    options.bounds[non_null(name, "bounds[].name")] = bound;
  }
  return options;
}

const mind_tensor_spec* spec_at(const std::deque<Description>& descriptions, size_t position, const char* items) {
  check_position(position, descriptions.size(), items);
  return descriptions[position].view();
}

}  // namespace

extern "C" {

mind_status mind_program_load(const mind_runtime* runtime, const char* path, const mind_load_options* options,
                              mind_program** program) {
  return returning(program, [&] {
    const mind_runtime maker = mind_runtime::of(runtime);
    const Runtime::Scope scope = maker.enter();
    return new mind_program(maker, load_program(non_null(path, "path"), options_from(read_options(options))));
  });
}

void mind_program_destroy(mind_program* program) { delete program; }

mind_status mind_program_get_input_count(const mind_program* program, size_t* count) {
  return returning(count, [&] { return non_null(program, "program")->inputs.size(); });
}

mind_status mind_program_get_input(const mind_program* program, size_t position, const mind_tensor_spec** spec) {
  return returning(spec, [&] { return spec_at(non_null(program, "program")->inputs, position, "inputs"); });
}

mind_status mind_program_get_output_count(const mind_program* program, size_t* count) {
  return returning(count, [&] { return non_null(program, "program")->outputs.size(); });
}

mind_status mind_program_get_output(const mind_program* program, size_t position, const mind_tensor_spec** spec) {
  return returning(spec, [&] { return spec_at(non_null(program, "program")->outputs, position, "outputs"); });
}

mind_status mind_program_run(const mind_program* program, const mind_tensor_map* inputs, mind_tensor_map** outputs) {
  return returning(outputs, [&] {
    const Runtime::Scope scope = non_null(program, "program")->runtime.enter();
    const std::map<std::string, Tensor> results = program->program.run(non_null(inputs, "inputs")->tensors());
    synchronize();  // so that an index out of range is this call's fault, and not a later one's
    return new mind_tensor_map(program->runtime, results);
  });
}

}  // extern "C"
}  // namespace mind::c

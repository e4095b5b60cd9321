// A file on its way to being a program: parsed, given its parameters, and checked function by function.
#pragma once

#include "language/evaluator.h"

namespace mind::language {

/// What can be run: a function, or else the item whose value is the file's.
struct Entry {
  size_t item;
  /// All that it uses, and the statements at the top level, in order.
  std::vector<size_t> items;
  std::set<std::string> capabilities;
};

/// The steps come in this order. Each notes its faults, and those that follow do what they still can.
class Module : public std::enable_shared_from_this<Module> {
 public:
  /// Throws for faults of syntax.
  Module(const std::string& name, std::string_view text);

  /// By name, or the default one. Throws Error if there is none.
  Entry entry_named(const std::string& function) const;
  /// By name, or the only `@grad` function that no other calls. Throws Error if there is none.
  Entry training_entry(const std::string& function) const;
  /// The default one, and each function whose arguments all have types.
  std::vector<Entry> entries() const;

  /// Those that these items load.
  void read_files(const std::vector<size_t>& items);
  void initialise(const std::map<std::string, Tensor>& weights);
  /// Finds the outputs by a trace. Nothing if there are faults.
  std::optional<detail::ProgramDefinition> check(const Entry& entry, const std::map<std::string, int64_t>& bounds = {});
  /// The same, but its faults don't count.
  std::optional<detail::ProgramDefinition> try_to_check(const Entry& entry) {
    const Scoped aside(faults_, faults_);
    return check(entry);
  }
  /// Such a function is checked with the arguments that it is given.
  bool is_called(size_t item) const;
  void throw_faults() const { faults_.throw_if_any(source_); }

  /// Makes a checked definition ready to run.
  TensorProgram program(const Entry& entry, detail::ProgramDefinition definition) const;

  bool has_all_files() const { return globals_.has_all_files; }
  const Syntax& syntax() const { return syntax_; }
  const Source& source() const { return source_; }
  std::map<std::string, Tensor> parameters() const;
  std::optional<std::vector<TensorSpec>> inputs_of(const Entry& entry);

 private:
  struct Lowered {
    std::vector<Tensor> results;
    std::vector<Saving> savings;
  };

  std::optional<size_t> default_item() const;
  Entry entry_at(size_t item) const;
  Value initial_parameter(size_t item, Evaluator& evaluator, const Tensor* given);
  Lowered lower(const Entry& entry, const std::vector<Tensor>& inputs, Faults& faults) const;

  const Source source_;
  Syntax syntax_;
  Globals globals_;
  Faults faults_;
};

}  // namespace mind::language

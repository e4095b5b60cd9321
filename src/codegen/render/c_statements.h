// The statements of a kernel in C, or in a language that grew out of it.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "codegen/program.h"
#include "codegen/render/c_expression.h"

namespace mind::codegen {

/// Of a parameter, a Scratch or a Place.
std::string c_name(const uop::UOp& node);

/// A value that is used once, where it is made, is written in place; others get a name. A language overrides what it
/// spells in another way than C.
class CStatements {
 public:
  explicit CStatements(CPrelude& prelude) : prelude_(prelude) {}
  virtual ~CStatements() = default;

  /// Adds the program's functions to the prelude, and returns the lines of its body.
  std::string statements(const Program& program);

 protected:
  virtual CExpression expression(const uop::UOp& node, const CExpressions& operands);
  /// A Store or a Barrier, without its semicolon.
  virtual std::string effect(const uop::UOp& node, const CExpressions& operands);
  /// A Machine node, of which only some languages have any. `result` is its variable, if it has a value.
  virtual std::string machine(const Instruction& instruction, const std::string& result);
  /// Whether the value must be computed where the program has it, rather than where it is used.
  virtual bool stays_in_place(const uop::UOp& node) const;
  /// What stands before the `=` that gives a name its first value.
  virtual std::string declaration(uop::Type type, const std::string& name, bool is_constant);
  virtual std::string increment(const std::string& counter) const { return "++" + counter; }
  /// `body` has the lines between the braces.
  virtual void add_function(const uop::UOp& function, const std::string& body);

  /// Of a function's operand.
  static char formal_name(const uop::UOp& operand);
  CPrelude& prelude() const { return prelude_; }
  const CExpression& value_of(const Instruction* instruction) const { return values_.at(instruction); }

 private:
  void line(const std::string& statement);
  std::string fresh(const std::string& stem);
  std::string type(const Instruction& instruction) { return prelude_.type(instruction.node.type()); }
  CExpressions operands(const Instruction& instruction) const;
  std::string pointer(const Instruction& instruction) const;
  bool needs_a_name(const Instruction& instruction, const CExpression& value) const;
  void name(const Instruction& instruction);
  bool reads_earlier(const Instruction& instruction, const Block& block, size_t slot) const;

  void define(const Function& function);
  void write(const Block& block);
  void write(const Instruction& instruction);
  void write_iteration(const Block& block);
  void write_loop(const Instruction& loop);
  void write_if(const Instruction& branch);

  CPrelude& prelude_;
  std::unordered_map<const Instruction*, CExpression> values_;
  std::unordered_set<const Instruction*> named_;
  std::map<std::string, int> counts_;
  std::string body_;
  size_t depth_ = 1;
};

}  // namespace mind::codegen

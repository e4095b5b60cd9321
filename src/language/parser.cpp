#include "language/parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "language/lexer.h"
#include "support/format.h"
#include "support/public_types.h"
#include "support/source.h"

namespace mind::language {
namespace {

using support::text;

/// Of the tree, which all that follows walks by recursion.
constexpr int most_levels = 256;
constexpr size_t most_items = 10'000;
constexpr std::array<std::string_view, 7> keywords{"fn", "let", "for", "in", "if", "then", "else"};

struct Infix {
  std::string_view sign, operation;
  int precedence;
};
constexpr int of_sums = 4;
constexpr std::array<Infix, 13> infixes{{{"||", "logical_or", 1},
                                         {"&&", "logical_and", 2},
                                         {"==", "eq", 3},
                                         {"!=", "ne", 3},
                                         {"<", "lt", 3},
                                         {"<=", "le", 3},
                                         {">", "gt", 3},
                                         {">=", "ge", 3},
                                         {"+", "add", of_sums},
                                         {"-", "sub", of_sums},
                                         {"*", "mul", 5},
                                         {"/", "div", 5},
                                         {"%", "mod", 5}}};

Child boxed(Expression expression) { return std::make_unique<Expression>(std::move(expression)); }

template <class... Operands>
Expression applied(std::string_view operation, Span where, Operands... operands) {
  Call call{std::string(operation), std::vector<std::string>(sizeof...(operands)), {}, true};
  (call.arguments.push_back(std::move(operands)), ...);
  return {where, std::move(call)};
}

/// A function that meets a fault throws it, and the nearest list of statements or items goes on at the next one.
class Parser {
 public:
  Parser(const Source& source, std::vector<Token> tokens, Faults& faults)
      : source_(source), tokens_(std::move(tokens)), faults_(faults) {}

  Syntax file() {
    Syntax syntax;
    if (at("module") && is_name(1)) syntax.module = spelling(++position_), ++position_;
    while (!at_end() && !faults_.is_full()) {
      if (take(";")) continue;
      const size_t start = position_;
      try {
        if (syntax.items.size() == most_items) fail(text("a program may have {} items", most_items));
        syntax.items.push_back(item());
      } catch (const Fault& fault) {
        recover(fault, start, true);
      }
    }
    return syntax;
  }

 private:
  /// Counts levels of the tree while it lives.
  class Descent {
   public:
    explicit Descent(Parser& parser) : parser_(parser), outer_(parser.level_) {}
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { parser_.level_ = outer_; }

    void deepen() { parser_.check_level(++parser_.level_); }

   private:
    Parser& parser_;
    int outer_;
  };

  const Token& token(size_t ahead = 0) const { return tokens_[std::min(position_ + ahead, tokens_.size() - 1)]; }
  std::string_view spelling(size_t position) const { return source_.at(tokens_[position].where); }
  bool at(std::string_view wanted, size_t ahead = 0) const { return source_.at(token(ahead).where) == wanted; }
  bool at_end() const { return token().kind == Token::Kind::end; }
  bool is_name(size_t ahead = 0) const {
    return token(ahead).kind == Token::Kind::name && std::ranges::count(keywords, source_.at(token(ahead).where)) == 0;
  }
  Span since(Span first) const { return {first.start, tokens_[position_ - 1].where.end}; }

  bool take(std::string_view wanted) { return at(wanted) && ++position_ > 0; }

  [[noreturn]] void fail(std::string message, std::string hint = {}) const {
    throw Fault{token().where, std::move(message), std::move(hint)};
  }
  [[noreturn]] void expected(std::string_view thing, std::string hint = {}) const {
    fail(text("expected {}, but found {}", thing,
              at_end() ? "the end of the file" : support::quote(spelling(position_))),
         std::move(hint));
  }
  void check_level(int level) const {
    if (level > most_levels) fail(text("this is nested more than {} deep", most_levels), "name a part of it with let");
  }
  void expect(std::string_view wanted) {
    if (!take(wanted)) expected(text("'{}'", wanted));
  }

  bool begins_a_function() const { return at("fn") || at("@"); }
  bool begins_a_parameter() const { return at("param") && is_name(1) && (at(":", 2) || at("=", 2)); }

  /// Skips to what begins the next statement of this level, or ends the block.
  void recover(const Fault& fault, size_t start, bool at_the_top) {
    faults_.add(fault);
    const size_t fault_position = std::max(position_, start + 1);
    int braces = 0;
    for (position_ = start; !at_end(); ++position_) {
      const bool may_resume =
          position_ >= fault_position &&
          (begins_a_function() || (braces <= 0 && (at("let") || (at_the_top ? begins_a_parameter() : at("for")))));
      if (may_resume || (!at_the_top && braces == 0 && at("}"))) return;
      braces += at("{") ? 1 : at("}") ? -1 : 0;
    }
  }

  /// After the opening sign. A comma may follow the last.
  template <class Read>
  void separated(std::string_view closing, Read read) {
    while (!take(closing)) {
      read();
      if (!at(closing) && !take(",")) expected(text("',' or '{}'", closing));
    }
  }

  Variable name() {
    if (!is_name()) expected("a name");
    return {std::string(spelling(position_)), tokens_[position_++].where};
  }

  Variable typed_name() {
    Variable variable = name();
    if (take(":")) variable.type = type();
    return variable;
  }

  Item item() {
    if (begins_a_function()) return function();
    if (at("param") && is_name(1)) return parameter();
    if (at("module") && is_name(1)) fail("'module' must be the first word of the file");
    if (at("for") || (is_name() && at("=", 1)))
      fail("loops and assignments belong in a function", "declare a value with let");
    if (!take("let")) return {Item::Kind::statement, {"", token().where}, boxed(expression())};
    Item let{Item::Kind::let, typed_name()};
    expect("=");
    if (!at("input") || !at("(", 1) || !at(")", 2)) {
      let.value = boxed(expression());
      return let;
    }
    if (!let.declared.type)
      fail("an input needs a type", text("write let {}: Tensor<f32, ?, 64> = input()", let.declared.name));
    position_ += 3;
    let.kind = Item::Kind::input;
    return let;
  }

  Item parameter() {
    ++position_;
    Item declared{Item::Kind::parameter, typed_name()};
    if (take("=")) declared.value = boxed(expression());
    if (!declared.value && !declared.declared.type) expected("':' and a type");
    return declared;
  }

  Item function() {
    const bool takes_gradients = take("@");
    if (takes_gradients) expect("grad");
    expect("fn");
    Item declared{.kind = Item::Kind::function, .declared = name(), .takes_gradients = takes_gradients};
    expect("(");
    separated(")", [&] { declared.arguments.push_back(typed_name()); });
    if (take("->")) declared.declared.type = type();
    declared.value = boxed(block());
    return declared;
  }

  DType dtype() {
    const std::optional<DType> found = support::dtype_named(spelling(position_));
    if (!found) expected("a type", "such as f32, i64 or Tensor<f32, ?, 10>");
    ++position_;
    return *found;
  }

  Type type() {
    Descent descent(*this);
    descent.deepen();
    Type read{token().where};
    if (take("(")) {
      separated(")", [&] { read.parts.push_back(type()); });
    } else if (take("Tensor")) {
      expect("<");
      read.dtype = dtype();
      while (take(",") && !at(">")) read.extents.push_back(extent());
      if (at(">=")) {
        ++tokens_[position_].where.start;  // the rest is the sign of an initialiser
      } else {
        expect(">");
      }
    } else {
      read.dtype = dtype();
    }
    read.where = since(read.where);
    return read;
  }

  Type::Extent extent() {
    if (!take("?")) return {boxed(operation(of_sums))};
    return {nullptr, is_name() ? name().name : ""};
  }

  Expression block() {
    Descent descent(*this);
    descent.deepen();
    const Span first = token().where;
    expect("{");
    Block read;
    while (!take("}")) {
      if (at_end() || begins_a_function() || faults_.is_full()) throw Fault{first, "this '{' is never closed"};
      if (take(";")) continue;
      const size_t start = position_;
      try {
        read.statements.push_back(statement());
      } catch (const Fault& fault) {
        recover(fault, start, false);
      }
    }
    return {since(first), std::move(read)};
  }

  Expression statement() {
    const Span first = token().where;
    if (take("let")) return let(first);
    if (take("for")) return loop(first);
    if (at("param") && is_name(1) && at(":", 2)) fail("a parameter is declared at the top level");
    if (at("return") && !at("=", 1) && !at("}", 1))
      fail("there is no 'return'", "a block's last expression is its value");
    const auto updates = [&](const Infix& infix) {
      return infix.precedence >= of_sums && at(text("{}=", infix.sign), 1);
    };
    const auto* const infix = is_name() ? std::ranges::find_if(infixes, updates) : infixes.end();
    if (infix == infixes.end() && !(is_name() && at("=", 1))) return expression();
    const Name target{name().name};
    ++position_;
    Expression value = expression();
    if (infix != infixes.end())
      value = applied(infix->operation, since(first), Expression{first, target}, std::move(value));
    return {first, Assignment{target, boxed(std::move(value))}};
  }

  Expression let(Span first) {
    Let read;
    if (take("(")) {
      separated(")", [&] { read.variables.push_back(typed_name()); });
    } else {
      read.variables.push_back(typed_name());
    }
    expect("=");
    read.value = boxed(expression());
    return {since(first), std::move(read)};
  }

  Expression loop(Span first) {
    For read{name(), {}, {}, {}};
    expect("in");
    read.items = boxed(expression());
    if (take("..")) read.stop = boxed(expression());
    read.body = boxed(block());
    return {since(first), std::move(read)};
  }

  Expression expression() { return operation(0); }

  /// Each sign of a chain puts all before it a level deeper.
  Expression operation(int least_precedence) {
    const int deepest_outside = std::exchange(deepest_, level_);
    Expression left = prefixed();
    while (true) {
      const auto* const infix = std::ranges::find_if(infixes, [&](const Infix& each) { return at(each.sign); });
      if (infix == infixes.end() || infix->precedence < least_precedence) break;
      sink();
      const Span sign = tokens_[position_++].where;
      Descent below(*this);
      below.deepen();
      Expression right = operation(infix->precedence + 1);
      left = applied(infix->operation, sign, std::move(left), std::move(right));
    }
    deepest_ = std::max(deepest_, deepest_outside);
    return left;
  }

  /// For what has been read of this operation, which becomes an operand.
  void sink() { check_level(++deepest_); }

  Expression prefixed() {
    Descent descent(*this);
    descent.deepen();
    deepest_ = std::max(deepest_, level_);
    const Span first = token().where;
    if (take("-")) return applied("neg", first, prefixed());
    if (take("!")) return applied("logical_not", first, prefixed());
    if (take("if")) return branch(first);
    Expression read = primary();
    for (; at("[") || at("."); sink()) {
      const Span sign = token().where;
      if (take("[")) {
        Expression position = expression();
        expect("]");
        read = applied("index", since(sign), std::move(read), std::move(position));
      } else {
        ++position_;
        read = call(std::move(read));
      }
    }
    return read;
  }

  Expression branch(Span first) {
    If read{boxed(expression()), {}, {}};
    if (!at("{") && !take("then")) expected("'then'");
    read.then = boxed(expression());
    if (take("else")) read.otherwise = boxed(expression());
    return {first, std::move(read)};
  }

  Expression primary() {
    const Span first = token().where;
    if (at("{")) return block();
    if (at("[") || at("(")) return list();
    if (take("?")) return {first, DynamicExtent()};
    if (is_name()) return at("(", 1) ? call({}) : Expression{first, Name{name().name}};
    switch (token().kind) {
      case Token::Kind::integer: return {first, Literal{number<int64_t>()}};
      case Token::Kind::real: return {first, Literal{number<double>()}};
      case Token::Kind::string: return {first, Literal{contents_of_string(spelling(position_++))}};
      default: expected("an expression");
    }
  }

  template <class Number>
  Number number() {
    const std::string_view digits = spelling(position_);
    Number value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
      fail("this number is out of range");
    ++position_;
    return value;
  }

  Expression list() {
    const Span first = token().where;
    const bool is_parenthesised = spelling(position_++) == "(";
    List read;
    size_t ordinal = 0;
    separated(is_parenthesised ? ")" : "]", [&] {
      if (auto* extent = std::get_if<DynamicExtent>(&read.items.emplace_back(expression()).form))
        extent->ordinal = ordinal++;
    });
    if (is_parenthesised && read.items.size() == 1) return std::move(read.items[0]);
    return {since(first), std::move(read)};
  }

  Expression call(std::optional<Expression> receiver) {
    const Span first = token().where;
    Call read{name().name, {}, {}};
    if (receiver) read.labels.emplace_back(), read.arguments.push_back(*std::move(receiver));
    expect("(");
    separated(")", [&] {
      read.labels.push_back(is_name() && at("=", 1) ? name().name : "");
      if (!read.labels.back().empty()) ++position_;
      read.arguments.push_back(expression());
    });
    return {since(first), std::move(read)};
  }

  const Source& source_;
  std::vector<Token> tokens_;
  Faults& faults_;
  size_t position_ = 0;
  /// Where the parser is in the tree, and the greatest level within the operation that it is reading.
  int level_ = 0, deepest_ = 0;
};

}  // namespace

Syntax parse(const Source& source) {
  Faults faults;
  std::vector<Token> tokens = tokens_of(source, faults);
  faults.throw_if_any(source);
  Syntax syntax = Parser(source, std::move(tokens), faults).file();
  faults.throw_if_any(source);
  return syntax;
}

}  // namespace mind::language

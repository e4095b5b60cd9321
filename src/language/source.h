// A program's text, and the faults that are found in it.
#pragma once

#include <exception>
#include <map>
#include <string>
#include <string_view>

#include "mind/language.h"

namespace mind::language {

inline constexpr size_t most_source_bytes = 16 << 20;

/// Of the text, in bytes.
struct Span {
  size_t start = 0, end = 0;
};

struct Source {
  /// Drops a byte-order mark, and makes each line end in LF. Throws FormatError for what is too long, or in UTF-16.
  Source(std::string file, std::string_view bytes);

  std::string_view at(Span span) const { return std::string_view(text).substr(span.start, span.end - span.start); }
  int line_of(size_t position) const;

  std::string name, text;
};

struct Fault {
  Span where;
  std::string message, hint = {};
  /// What the library threw, if it was that which found it.
  std::exception_ptr cause = nullptr;
};

/// Keeps the first fault at each place, as a loop would find the same again.
class Faults {
 public:
  void add(Fault fault);
  void add(const Faults& others);
  size_t size() const { return by_start_.size(); }
  bool empty() const { return by_start_.empty(); }
  bool has_one_at(Span where) const { return by_start_.contains(where.start); }
  /// Whether looking for more is of no use.
  bool is_full() const;
  /// Throws what SourceErrors describes, unless there are none.
  void throw_if_any(const Source& source) const;

 private:
  std::map<size_t, Fault> by_start_;
};

/// `did you mean 'relu'?`, or nothing if no candidate is near.
std::string suggest_name(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace mind::language

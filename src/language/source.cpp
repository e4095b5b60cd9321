#include "language/source.h"

#include <algorithm>
#include <numeric>

#include "support/format.h"

namespace mind::language {
namespace {

constexpr size_t most_faults = 20;
/// Of a long line, this much is shown on each side of a fault's start.
constexpr size_t shown_bytes = 100;

bool continues_a_character(char byte) { return (byte & 0xc0) == 0x80; }
size_t characters_in(std::string_view text) { return text.size() - std::ranges::count_if(text, continues_a_character); }

/// So that a caret can be placed by counting.
std::string as_shown(std::string_view text) {
  std::string shown;
  for (const char byte : text) shown += byte == '\t' ? "    " : std::string(1, byte >= 0 && byte < ' ' ? '?' : byte);
  return shown;
}

std::string_view line_before(const Source& source, size_t position) {
  const std::string_view before = source.at({0, position});
  return before.substr(before.rfind('\n') + 1);
}

std::string rendered(const Source& source, Span where, const SourceError& error) {
  std::string_view before = line_before(source, where.start), after = source.at({where.start, source.text.size()});
  before.remove_prefix(before.size() - std::min(before.size(), shown_bytes));
  while (!before.empty() && continues_a_character(before[0])) before.remove_prefix(1);
  size_t length = std::min({after.find('\n'), after.size(), shown_bytes});
  while (length > 0 && length < after.size() && continues_a_character(after[length])) --length;
  after = after.substr(0, length);
  const size_t indent = characters_in(as_shown(before)),
               width = characters_in(as_shown(after.substr(0, where.end - where.start)));
  return support::text("{}:{}:{}: error: {}\n{:5} | {}{}\n      | {:{}}{:~<{}}{}", source.name, error.line,
                       error.column, error.message, error.line, as_shown(before), as_shown(after), "", indent, "^",
                       std::max<size_t>(width, 1), error.hint.empty() ? "" : "\n      = hint: " + error.hint);
}

template <class Kind>
struct Faulty : Kind, SourceErrors {
  Faulty(const std::string& text, const SourceErrors& all) : Kind(text), SourceErrors(all) {}
};

template <class... Kinds>
[[noreturn]] void throw_like(const std::exception_ptr& cause, const std::string& text, const SourceErrors& all) {
  try {
    if (cause) std::rethrow_exception(cause);
  } catch (const Error& error) {
    ((dynamic_cast<const Kinds*>(&error) != nullptr ? throw Faulty<Kinds>(text, all) : void()), ...);
  }
  throw Faulty<FormatError>(text, all);
}

/// Swapping two neighbours counts as one edit.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), last = older, row = older;
  std::iota(last.begin(), last.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i, older.swap(last), last.swap(row)) {
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return last.back();
}

}  // namespace

Source::Source(std::string file, std::string_view bytes) : name(std::move(file)) {
  if (bytes.size() > most_source_bytes)
    support::fail<FormatError>("{}: it is longer than {} bytes; keep weights in a file of their own", name,
                               most_source_bytes);
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    support::fail<FormatError>("{}: it is in UTF-16; save it as UTF-8", name);
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (!bytes.substr(i).starts_with("\r\n")) text += bytes[i] == '\r' ? '\n' : bytes[i];
  }
}

int Source::line_of(size_t position) const { return static_cast<int>(std::ranges::count(at({0, position}), '\n')) + 1; }

void Faults::add(Fault fault) {
  const size_t start = fault.where.start;
  if (!is_full() && !by_start_.contains(start)) by_start_[start] = std::move(fault);
}

void Faults::add(const Faults& others) {
  for (const auto& [start, fault] : others.by_start_) add(fault);
}

bool Faults::is_full() const { return by_start_.size() == most_faults; }

void Faults::throw_if_any(const Source& source) const {
  if (empty()) return;
  SourceErrors all;
  std::vector<std::string> texts;
  for (const auto& [start, fault] : by_start_) {
    all.errors.push_back({source.line_of(start), static_cast<int>(characters_in(line_before(source, start))) + 1,
                          fault.message, fault.hint});
    texts.push_back(rendered(source, fault.where, all.errors.back()));
  }
  if (is_full()) texts.push_back(support::text("{}: stopping after {} errors", source.name, most_faults));
  throw_like<ShapeError, DTypeError, IndexError, DeviceError, TraceError, LimitError>(by_start_.begin()->second.cause,
                                                                                      support::join(texts, "\n"), all);
}

std::string suggest_name(std::string_view name, const std::vector<std::string>& candidates) {
  std::pair<size_t, std::string> best{(name.size() + 1) / 3 + 1, ""};
  for (const std::string& candidate : candidates) best = std::min(best, {edit_distance(name, candidate), candidate});
  return best.second.empty() ? "" : support::text("did you mean '{}'?", best.second);
}

}  // namespace mind::language

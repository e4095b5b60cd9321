// What each function of the C interface does first and last: check its arguments, and turn exceptions into statuses.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "mind/error.h"
#include "mind/mind_c.h"
#include "support/format.h"

namespace mind::c {

struct ArgumentError : Error {
  using Error::Error;
};

/// For the exception that is being handled. Keeps its message for `mind_last_error`.
mind_status report_exception() noexcept;

template <class F>
mind_status guarded(const F& body) noexcept {
  try {
    body();
    return MIND_OK;
  } catch (...) {
    return report_exception();
  }
}

template <class T>
T* non_null(T* pointer, const char* name) {
  if (pointer == nullptr) support::fail<ArgumentError>("the argument '{}' is null", name);
  return pointer;
}

/// `*result` is what `body` returns, or else zero.
template <class T, class F>
mind_status returning(T* result, const F& body) noexcept {
  return guarded([&] {
    if (result == nullptr) throw ArgumentError("the last argument, for the result, is null");
    *result = {};
    *result = body();
  });
}

inline void check_position(size_t position, size_t count, const char* items) {
  if (position >= count) support::fail<ArgumentError>("position {} is past the {} {}", position, count, items);
}

/// How much of the caller's structure this release knows.
template <class T>
size_t known_size(const T& given) {
  constexpr size_t implausible = 4096;
  if (given.struct_size < sizeof given.struct_size || given.struct_size > implausible) {
    support::fail<ArgumentError>("struct_size is {}; set it to the structure's sizeof", given.struct_size);
  }
  return std::min(given.struct_size, sizeof(T));
}

/// The options of an earlier release end early. Those of a later one may not ask for more than this one can do.
template <class T>
T read_options(const T* given) {
  T options{};
  if (given == nullptr) return options;
  const size_t known = known_size(*given);
  std::memcpy(&options, given, known);
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->struct_size);
  if (bytes.find_first_not_of('\0', known) != bytes.npos) {
    support::fail<ArgumentError>("an option is set that MIND {} doesn't have", mind_version());
  }
  return options;
}

}  // namespace mind::c

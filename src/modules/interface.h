// All that passes between the library and a loadable module. It is plain C, and no call throws or prints.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

/// Raised by every change to this file, or to what a module makes of its input.
inline constexpr uint32_t mind_module_version = 1;

struct MindBytes {
  const char* data;
  size_t size;
};

/// Is called once, with a call's result or else its log.
struct MindSink {
  void* context;
  void (*receive)(void* context, MindBytes bytes);
};

/// What a module exports, as `mind_module`. Any number of threads may call it at once.
struct MindModule {
  uint32_t version;
  /// Lowers a kernel by one step. `processor` is LLVM's name for one, or `native`.
  bool (*lower)(MindBytes source, const char* processor, MindSink sink);
  /// Null unless `lower` makes object files. Returns the address of `name`, which is valid until `*handle` is unlinked,
  /// or else null.
  void* (*link)(MindBytes object, const char* name, void** handle, MindSink log);
  void (*unlink)(void* handle);
};
}

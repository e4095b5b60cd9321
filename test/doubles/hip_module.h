// What passes between the double's runtime and the kernels that its compiler builds. It includes nothing, as each
// kernel includes it.
#pragma once

struct HipIndex {
  unsigned x, y, z;
};

struct HipGrid {
  HipIndex workgroups, threads;
  int wavefront_size;
};

/// What the running thread sees.
struct HipThread {
  HipGrid grid;
  HipIndex workgroup, thread;
  /// Both wait for the other threads.
  void (*barrier)();
  unsigned long long (*shuffle)(unsigned long long bits, int lane, int width);
};

/// Each code object has one, as `hip_kernel`.
struct HipKernel {
  const char* name;
  unsigned parameter_count;
  const unsigned* parameter_bytes;
  /// Whether its threads ever wait for each other.
  bool cooperates;
  void (*run)(const HipThread* thread, const void* arguments);
};

/// As dlopen. Null unless the image is for this architecture.
void* load_code_object(const void* image, const char* architecture);

/// The arguments have 8 bytes each. One grid runs at a time.
void run_grid(const HipKernel& kernel, const HipGrid& grid, const void* arguments);

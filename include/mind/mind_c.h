/* MIND for C99, and for any language that can call C. This needs the component mind::c.
 *
 * A function that can fail returns a status, and leaves its message for mind_last_error. It then sets the handle or
 * the pointer that it would have returned to null. Nothing that is passed in is kept, so it may be freed at once, and
 * handles may be destroyed in any order. Any thread may use a handle, and several at once unless one changes it.
 *
 * Later releases add only functions, constants, and fields at the end of structures. A structure that the caller makes
 * therefore begins with its own size, and all its other fields are 0 by default:
 *
 *     mind_runtime_config config = {.struct_size = sizeof config, .max_threads = 2};
 */
#ifndef MIND_C_H
#define MIND_C_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t mind_status;
enum {
  MIND_OK = 0,
  MIND_ERROR = 1,            /* none of those below: a wrong name, say, or a file that can't be opened */
  MIND_ARGUMENT_ERROR = 2,   /* a null pointer, a position past the end, a buffer of the wrong size */
  MIND_SHAPE_ERROR = 3,      /* extents that don't fit */
  MIND_DTYPE_ERROR = 4,      /* an element type that doesn't fit */
  MIND_INDEX_ERROR = 5,      /* an index, held in a tensor, that is out of range */
  MIND_DEVICE_ERROR = 6,     /* an unknown or absent device or backend, or a driver's failure */
  MIND_COMPILE_ERROR = 7,    /* a kernel that its compiler rejected */
  MIND_TRACE_ERROR = 8,      /* something that a traced function cannot do */
  MIND_LIMIT_ERROR = 9,      /* memory or time ran out */
  MIND_FORMAT_ERROR = 10,    /* a file that is damaged, or that needs what MIND lacks */
  MIND_CAPABILITY_ERROR = 11 /* an authority that was not granted */
};

/* Of the last call that failed on this thread, and valid until the next that does. Empty if none has. */
const char* mind_last_error(void);
/* Such as "0.1.0". */
const char* mind_version(void);

/* Runtimes. Wherever one is taken, null stands for the default, which is set from the environment. */

typedef struct mind_runtime mind_runtime;

/* As mind::RuntimeConfig. What is 0 or null is the default, or comes from its environment variable. */
typedef struct mind_runtime_config {
  size_t struct_size;
  const char* device; /* where tensors and weights go: "cpu", "cuda", "cuda:1", "hip", "webgpu" or "gpu" */
  const char* cpu_backend;
  const char* cuda_backend;
  const char* tensor_cores;
  const char* c_compiler;
  const char* cache_dir;
  uint64_t seed;
  int64_t max_memory_mb;
  int64_t max_threads;
  int64_t timeout_ms;
  int64_t tune_ms;
  const char* allow; /* capabilities for .mind programs, with commas between: "fileread,native" */
} mind_runtime_config;

typedef struct mind_runtime_stats {
  size_t struct_size;
  uint64_t kernels_launched;
  uint64_t kernels_compiled; /* those that missed every cache */
  uint64_t bytes_in_use;
  uint64_t peak_bytes;
} mind_runtime_stats;

/* `config` may be null. */
mind_status mind_runtime_create(const mind_runtime_config* config, mind_runtime** runtime);
/* Each function that destroys does nothing with null. */
void mind_runtime_destroy(mind_runtime* runtime);
mind_status mind_runtime_get_stats(const mind_runtime* runtime, mind_runtime_stats* stats);

/* Tensors. They never change, and their elements are row-major. */

typedef struct mind_tensor mind_tensor;

typedef int32_t mind_dtype;
enum {
  MIND_BOOL = 0, /* a byte that is 0 or 1 */
  MIND_I8 = 1,
  MIND_I16 = 2,
  MIND_I32 = 3,
  MIND_I64 = 4,
  MIND_U8 = 5,
  MIND_U16 = 6,
  MIND_U32 = 7,
  MIND_U64 = 8,
  MIND_F8E4M3 = 9,
  MIND_F8E5M2 = 10,
  MIND_F16 = 11,
  MIND_BF16 = 12,
  MIND_F32 = 13,
  MIND_F64 = 14
};

/* In bytes; 0 for a number that is no dtype. */
size_t mind_dtype_size(mind_dtype dtype);

/* Describes a tensor, or an input or output of a program. It belongs to that handle, and lives as long. */
typedef struct mind_tensor_spec {
  const char* name; /* empty for a tensor */
  mind_dtype dtype;
  int32_t rank;                  /* -1 if the model doesn't tell */
  const int64_t* shape;          /* -1 for a dynamic axis */
  const char* const* axis_names; /* empty for a fixed axis. Axes of one name have the same extent in each call. */
  int64_t elements;              /* -1 if not all of the shape is known */
} mind_tensor_spec;

/* Copies `data`, which must have exactly the bytes that the shape and the dtype need. */
mind_status mind_tensor_create(const mind_runtime* runtime, mind_dtype dtype, const int64_t* shape, int32_t rank,
                               const void* data, size_t bytes, mind_tensor** tensor);
void mind_tensor_destroy(mind_tensor* tensor);
mind_status mind_tensor_get_spec(const mind_tensor* tensor, const mind_tensor_spec** spec);
/* Converts the elements to `dtype`, and copies them to `data`, which must have room for them all. */
mind_status mind_tensor_read(const mind_tensor* tensor, mind_dtype dtype, void* data, size_t bytes);
mind_status mind_tensor_load_npy(const mind_runtime* runtime, const char* path, mind_tensor** tensor);
mind_status mind_tensor_save_npy(const mind_tensor* tensor, const char* path);

/* Tensors by name, sorted by it. A name or a tensor that a map returns belongs to the map: it lives until the map is
 * destroyed, or that name is set again. */

typedef struct mind_tensor_map mind_tensor_map;

mind_status mind_tensor_map_create(mind_tensor_map** map);
void mind_tensor_map_destroy(mind_tensor_map* map);
/* Adds the name, or replaces its tensor. The elements are shared, and the caller still destroys `tensor`. */
mind_status mind_tensor_map_set(mind_tensor_map* map, const char* name, const mind_tensor* tensor);
mind_status mind_tensor_map_get(const mind_tensor_map* map, const char* name, const mind_tensor** tensor);
mind_status mind_tensor_map_get_count(const mind_tensor_map* map, size_t* count);
mind_status mind_tensor_map_get_name(const mind_tensor_map* map, size_t position, const char** name);
mind_status mind_tensor_map_load_safetensors(const mind_runtime* runtime, const char* path, mind_tensor_map** map);
mind_status mind_tensor_map_save_safetensors(const mind_tensor_map* map, const char* path);

/* Programs: models that have been loaded. */

typedef struct mind_program mind_program;

typedef struct mind_axis_bound {
  const char* name;
  int64_t bound;
} mind_axis_bound;

typedef struct mind_load_options {
  size_t struct_size;
  const mind_tensor_map* weights; /* in place of the model's own of these names */
  const mind_axis_bound* bounds;  /* the greatest extents expected of dynamic axes, up to which one trace serves */
  size_t bound_count;
  const char* function; /* of a .mind file; by default "forward" */
} mind_load_options;

/* `path` names an .onnx or a .mind file. `options` may be null. */
mind_status mind_program_load(const mind_runtime* runtime, const char* path, const mind_load_options* options,
                              mind_program** program);
void mind_program_destroy(mind_program* program);
mind_status mind_program_get_input_count(const mind_program* program, size_t* count);
mind_status mind_program_get_input(const mind_program* program, size_t position, const mind_tensor_spec** spec);
mind_status mind_program_get_output_count(const mind_program* program, size_t* count);
mind_status mind_program_get_output(const mind_program* program, size_t position, const mind_tensor_spec** spec);
/* Waits for the outputs, which are a new map. The first call compiles, and so may one with other extents. */
mind_status mind_program_run(const mind_program* program, const mind_tensor_map* inputs, mind_tensor_map** outputs);

#ifdef __cplusplus
}
#endif

#endif

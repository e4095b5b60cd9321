#include <span>

#include "c/boundary.h"
#include "c/handles.h"
#include "mind/io.h"
#include "mind/memory.h"

namespace mind::c {
namespace {

static_assert(DType{MIND_BOOL} == bool_ && DType{MIND_U8} == u8 && DType{MIND_F16} == f16 && DType{MIND_F64} == f64);

bool is_dtype(mind_dtype dtype) { return dtype >= MIND_BOOL && dtype <= MIND_F64; }

DType dtype_from(mind_dtype dtype) {
  if (!is_dtype(dtype)) support::fail<ArgumentError>("{} is no dtype", dtype);
  return static_cast<DType>(dtype);
}

void check_bytes(std::span<const int64_t> shape, DType dtype, size_t bytes) {
  const std::string shown = support::join(shape);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    support::fail<ShapeError>("the shape [{}] has a negative extent", shown);
  }
  size_t needed = std::ranges::count(shape, 0) > 0 ? 0 : element_size(dtype);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(needed, extent, &needed))
      support::fail<ShapeError>("the shape [{}] is too large", shown);
  }
  if (bytes != needed) support::fail<ArgumentError>("the shape [{}] needs {} bytes, not {}", shown, needed, bytes);
}

}  // namespace

extern "C" {

size_t mind_dtype_size(mind_dtype dtype) { return is_dtype(dtype) ? element_size(static_cast<DType>(dtype)) : 0; }

mind_status mind_tensor_create(const mind_runtime* runtime, mind_dtype dtype, const int64_t* shape, int32_t rank,
                               const void* data, size_t bytes, mind_tensor** tensor) {
  return returning(tensor, [&] {
    if (rank < 0) support::fail<ArgumentError>("the rank must be at least 0, not {}", rank);
    const std::span extents(rank > 0 ? non_null(shape, "shape") : shape, rank);
    check_bytes(extents, dtype_from(dtype), bytes);
    const std::span elements(static_cast<const std::byte*>(bytes > 0 ? non_null(data, "data") : data), bytes);
    const mind_runtime maker = mind_runtime::of(runtime);
    const Runtime::Scope scope = maker.enter();
    return new mind_tensor(maker, from_bytes(elements, extents, dtype_from(dtype)));
  });
}

void mind_tensor_destroy(mind_tensor* tensor) { delete tensor; }

mind_status mind_tensor_get_spec(const mind_tensor* tensor, const mind_tensor_spec** spec) {
  return returning(spec, [&] { return non_null(tensor, "tensor")->description->view(); });
}

mind_status mind_tensor_read(const mind_tensor* tensor, mind_dtype dtype, void* data, size_t bytes) {
  return guarded([&] {
    const Runtime::Scope scope = non_null(tensor, "tensor")->runtime.enter();
    const Tensor converted = tensor->tensor.cast(dtype_from(dtype));
    const size_t needed = converted.numel() * mind_dtype_size(dtype);
    if (bytes < needed) support::fail<ArgumentError>("the elements need {} bytes, and there are {}", needed, bytes);
    if (needed > 0) std::memcpy(non_null(data, "data"), to_bytes(converted).data(), needed);
  });
}

mind_status mind_tensor_load_npy(const mind_runtime* runtime, const char* path, mind_tensor** tensor) {
  return returning(tensor, [&] {
    const mind_runtime maker = mind_runtime::of(runtime);
    const Runtime::Scope scope = maker.enter();
    return new mind_tensor(maker, load_npy(non_null(path, "path")));
  });
}

mind_status mind_tensor_save_npy(const mind_tensor* tensor, const char* path) {
  return guarded([&] {
    const Runtime::Scope scope = non_null(tensor, "tensor")->runtime.enter();
    save_npy(non_null(path, "path"), tensor->tensor);
  });
}

}  // extern "C"
}  // namespace mind::c

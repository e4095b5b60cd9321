// Raw bytes, the caller's memory, and DLPack.
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

#include "io/dlpack_abi.h"
#include "io/files.h"

namespace {

using namespace mind;
using namespace checks;
using namespace files;
namespace dl = io::dlpack;

dl::Versioned* opened(DLManagedTensorVersioned* managed) { return reinterpret_cast<dl::Versioned*>(managed); }
Tensor imported(dl::Versioned& managed) { return from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(&managed)); }

/// Another library's 2 x 2 tensor: the last two columns of 2 x 3, transposed.
struct Producer {
  float memory[6] = {0, 1, 2, 3, 4, 5};
  int64_t shape[2] = {2, 2}, strides[2] = {1, 3};
  int deletions = 0;
  dl::Versioned managed = {.manager = this,
                           .deleter = [](dl::Versioned* self) { ++static_cast<Producer*>(self->manager)->deletions; },
                           .flags = dl::Versioned::read_only,
                           .array = {memory, dl::DeviceType::cpu, 0, 2, {dl::Code::ieee, 32}, shape, strides, 4}};
};

TEST_CASE("bytes: every dtype goes in and out unchanged, at any alignment") {
  std::vector<std::byte> bytes(49);
  for (const DType dtype : all_dtypes()) {
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(dtype == bool_ ? i % 2 : 255 - i);
    const Tensor x = from_bytes(std::span(bytes).subspan(1), {2, -1}, dtype);
    CHECK(x.shape() == Shape{2, 24 / element_size(dtype)});
    CHECK(std::ranges::equal(to_bytes(x), std::span(bytes).subspan(1)));
  }
  const uint16_t halves[] = {0x3f80, 0xc040};
  CHECK(values(from_bytes(std::as_bytes(std::span(halves)), {2}, bf16)) == exactly({1, -3}));
  CHECK_FAILS(from_bytes(bytes, {-1}, f32), ShapeError, "49 bytes");
  CHECK_FAILS(from_bytes(bytes, {50}, u8), ShapeError, "from_bytes");
  CHECK_FAILS(from_bytes(bytes, {49}, bool_), DTypeError, "neither 0 nor 1");
}

BACKEND_TEST("from_blob: strides of any kind") {
  std::vector<float> memory(24);
  std::iota(memory.begin(), memory.end(), 0.0F);
  const auto view = [&](int first, const Shape& shape, std::vector<int64_t> strides) {
    const Tensor x = from_blob(&memory[first], shape, {.strides = std::move(strides)});
    CHECK(x.shape() == shape);
    return values(x);
  };
  CHECK(view(1, {2, 2}, {}) == exactly({1, 2, 3, 4}));
  CHECK(view(1, {2, 1, 2}, {10, INT64_MIN, 1}) == exactly({1, 2, 11, 12}));
  CHECK(view(0, {2, 2, 2}, {2, 12, 5}) == exactly({0, 5, 12, 17, 2, 7, 14, 19}));
  CHECK(view(23, {2, 3}, {-1, -4}) == exactly({23, 19, 15, 22, 18, 14}));
  CHECK(view(3, {2, 2, 2}, {0, 2, 0}) == exactly({3, 3, 5, 5, 3, 3, 5, 5}));
  CHECK(view(0, {3, 2}, {1, 1}) == exactly({0, 1, 1, 2, 2, 3}));
  CHECK(view(7, {2}, {0}) == exactly({7, 7}));
  CHECK(view(7, {}, {}) == exactly({7}));
  CHECK(from_blob(nullptr, {0, 3}, i8).shape() == Shape{0, 3});
}

TEST_CASE("from_blob: what it cannot wrap") {
  alignas(8) const char memory[16] = {};
  CHECK_FAILS(from_blob(memory + 2, {2}, f32), Error, "copy them with from_bytes");
  CHECK_FAILS(from_blob(nullptr, {2}, f32), Error, "null");
  CHECK_FAILS(from_blob(memory, {-1}), ShapeError, "negative");
  CHECK_FAILS(from_blob(memory, {2, 2}, {.strides = {1}}), ShapeError, "[1] are not one for each axis of [2, 2]");
  CHECK_FAILS(from_blob(memory, {3}, {.strides = {INT64_MIN}}), ShapeError, "reach too far");
}

BACKEND_TEST("from_blob: each read and each traced call sees the memory as it is, and results keep theirs") {
  for (const int64_t stride : {1, 2}) {
    CAPTURE(stride);
    float memory[3] = {};
    const Tensor x = from_blob(memory, {2}, {.strides = {stride}}), kept = zeros({2}).to("cpu");
    auto doubled = jit([](Tensor given) { return given * 2; });
    auto captured = jit([&] { return x.reshape({1, 2}); });
    auto keep = jit([&](Tensor given) { kept.assign(given); });
    std::vector<Tensor> results;
    for (const float value : {1.0F, 2.0F}) {
      memory[stride] = value;
      CHECK(values(x.realize()) == exactly({0, value}));
      keep(x);
      results.insert(results.end(), {doubled(x) / 2, captured(), x.clone().realize(), param(x), kept.clone()});
      synchronize();
    }
    memory[stride] = -1;
    for (size_t i = 0; i < results.size(); ++i) CHECK(values(results[i]) == exactly({0, i < 5 ? 1.0 : 2.0}));
    CHECK(values(kept) == exactly({0, 2}));
  }
}

BACKEND_TEST("from_blob: it copies nothing, and assigning never writes to the memory") {
  const float memory[2] = {1, 2};
  const Tensor x = from_blob(memory, {2});
  CHECK(data_ptr(x).get() == memory);
  CHECK(data_ptr(from_blob(memory, {2}, {.immutable = true}).clone()).get() == memory);
  jit([&] { x.assign(x + 1); })();
  CHECK(values(x) == exactly({2, 3}));
  CHECK(values(from_blob(memory, {2})) == exactly({1, 2}));
}

BACKEND_TEST("from_blob: a model that loads it keeps a copy") {
  float memory[2] = {1, 2};
  const nn::StateDict model = {{"w", param(zeros({2}))}};
  nn::load_state_dict(model, {{"w", from_blob(memory, {2})}});
  memory[0] = 9;
  CHECK(values(model.at("w")) == exactly({1, 2}));
}

BACKEND_TEST("from_blob: the owner lives for as long as a lazy tensor needs it") {
  auto memory = std::make_shared<std::vector<int>>(3, 5);
  const std::weak_ptr<void> watch = memory;
  const Tensor total = sum(from_blob(memory->data(), {3}, {.owner = memory}));
  memory.reset();
  CHECK(!watch.expired());
  CHECK(total.item<int>() == 15);
  CHECK(watch.expired());
}

TEST_CASE("from_blob: kernels read nothing before or after the memory") {
  const Runtime runtime({.device = "cpu"});
  constexpr int rows = 19, columns = 37;
  const size_t page = sysconf(_SC_PAGESIZE);
  char* pages = static_cast<char*>(mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + page, page, PROT_READ | PROT_WRITE) == 0);
  const auto compute = [](const Tensor& x) {
    const Tensor gram = matmul(x, x.transpose(0, 1)), padded = pad(x.flip(1), {{1, 1}, {3, 3}});
    return concat({gram.reshape({-1}), sum(padded, 0), max(x, 1), take(x, tensor({0, -1}), 1).reshape({-1})});
  };
  const Tensor original = sample_f32({rows, columns}, 1);
  const std::vector<float> elements = original.to_vector<float>();
  for (float* start :
       {reinterpret_cast<float*>(pages + page), reinterpret_cast<float*>(pages + 2 * page) - rows * columns}) {
    std::ranges::copy(elements, start);
    CHECK(values(compute(from_blob(start, {rows, columns}))) == values(compute(original)));
  }
  munmap(pages, 3 * page);
}

TEST_CASE("from_blob: the default device's memory, from any element") {
  const Tensor whole = sample_f32({4100}, 1);
  const std::shared_ptr<const void> memory = data_ptr(whole);
  for (const int first : {0, 1, 4}) {
    const float* start = static_cast<const float*>(memory.get()) + first;
    const Tensor part = from_blob(start, {4096}, {.device = whole.device(), .owner = memory});
    CHECK(values(part + 1) == values(whole.slice(0, first, first + 4096) + 1));
    CHECK(values(part.clone()) == values(part));
  }
}

TEST_CASE("dlpack: every dtype has the specification's code, and comes back without a copy") {
  const std::map<std::string, std::pair<int, int>> codes = {
      {"bool", {6, 8}},    {"i8", {0, 8}},   {"i16", {0, 16}},  {"i32", {0, 32}}, {"i64", {0, 64}},
      {"u8", {1, 8}},      {"u16", {1, 16}}, {"u32", {1, 32}},  {"u64", {1, 64}}, {"f8e4m3", {10, 8}},
      {"f8e5m2", {12, 8}}, {"f16", {2, 16}}, {"bf16", {4, 16}}, {"f32", {2, 32}}, {"f64", {2, 64}}};
  const Named tensors = load_safetensors(written_by_python("dtypes.safetensors"));
  for (const auto& [name, code] : codes) {
    const Tensor& x = tensors.at(name);
    dl::Versioned& managed = *opened(to_dlpack_versioned(x));
    CHECK(std::pair<int, int>(static_cast<int>(managed.array.dtype.code), managed.array.dtype.bits) == code);
    CHECK(std::ranges::equal(std::span(managed.array.strides, 3), std::vector{6, 3, 1}));
    CHECK(managed.flags == dl::Versioned::read_only);
    for (const Tensor& back : {imported(managed), from_dlpack(to_dlpack(x))}) {
      check_sample(back, x.dtype());
      CHECK(back.device() == x.device());
      CHECK(data_ptr(back) == data_ptr(x));
    }
  }
  CHECK(from_dlpack(to_dlpack(tensor(3))).item<int>() == 3);
  CHECK(from_dlpack(to_dlpack(zeros({2, 0}), {.copy = true})).shape() == Shape{2, 0});
}

BACKEND_TEST("dlpack: an import follows strides and the offset, and is deleted once, when it is no longer needed") {
  Producer producer;
  const Tensor doubled = imported(producer.managed) * 2;
  CHECK(producer.deletions == 0);
  CHECK(values(doubled) == exactly({2, 8, 4, 10}));
  CHECK(producer.deletions == 1);
  producer.managed.array.strides = nullptr;
  producer.managed.deleter = nullptr;
  CHECK(values(imported(producer.managed)) == exactly({1, 2, 3, 4}));
}

TEST_CASE("dlpack: an import that is refused is deleted too") {
  const auto import_after = [](void (*change)(dl::Versioned&)) {
    Producer producer;
    change(producer.managed);
    try {
      imported(producer.managed);
    } catch (const Error&) {
      CHECK(producer.deletions == 1);
      throw;
    }
  };
  CHECK_FAILS(import_after([](dl::Versioned& m) { m.major_version = 2; }), FormatError, "not 2.1");
  CHECK_FAILS(import_after([](dl::Versioned& m) { m.array.dtype.lanes = 4; }), DTypeError, "4 lanes");
  CHECK_FAILS(import_after([](dl::Versioned& m) { m.array.device_type = dl::DeviceType{8}; }), DeviceError, "type 8");
  CHECK_FAILS(import_after([](dl::Versioned& m) { m.array.rank = -1; }), ShapeError, "ndim is -1");
  CHECK_FAILS(import_after([](dl::Versioned& m) { m.array.byte_offset = 1; }), Error, "multiple of 4");
  CHECK_FAILS(from_dlpack(static_cast<DLManagedTensor*>(nullptr)), Error, "null");
}

BACKEND_TEST("dlpack: an export outlives its tensor, and no assignment overwrites it") {
  DLManagedTensor* exported = nullptr;
  {
    const Tensor x = tensor({1.0, 2.0});
    auto step = jit([&] { x.assign(x + 1); });
    step();
    exported = to_dlpack(x);
    step();
    step();
    CHECK(values(x) == exactly({4, 5}));
  }
  const uint64_t held = Runtime::current().stats().bytes_in_use;
  CHECK(values(from_dlpack(exported)) == exactly({2, 3}));
  CHECK(Runtime::current().stats().bytes_in_use == held - 8);
}

BACKEND_TEST("dlpack: a copy is the consumer's to write") {
  const Tensor x = tensor({1.0, 2.0}).to("cpu");
  dl::Versioned& managed = *opened(to_dlpack_versioned(x, {.copy = true}));
  CHECK(managed.flags == dl::Versioned::is_copied);
  *static_cast<float*>(managed.array.data) = 9;
  CHECK(values(imported(managed)) == exactly({9, 2}));
  CHECK(values(x) == exactly({1, 2}));
}

}  // namespace

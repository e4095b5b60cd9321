// What only WebGPU has to show. These run where MIND_DEVICE names it, beside the tests that all devices share.
#include <algorithm>
#include <numeric>

#include "device/registry.h"
#include "jit/kernel_cache.h"
#include "property/case.h"
#include "property/exact.h"
#include "support/file.h"
#include "tensor/checks.h"

#define WEBGPU_TEST(name) TEST_CASE("webgpu: " name* doctest::skip(!checks::webgpu_is_chosen()))

namespace mind::property {
namespace {

device::Device& webgpu() { return device::find(zeros({}).device().name()); }
const device::Backend& wgsl() { return webgpu().backend("wgsl", ""); }

WEBGPU_TEST("integers, comparisons and casts give the interpreter's bits") {
  for (const DType dtype : {bool_, i8, u16, i32, u32, i64, u64, f8e4m3, f16, bf16, f32}) {
    CAPTURE(dtype);
    const Tensors found = exact_operations(dtype);
    realize(found);
    const Runtime runtime(interpreted());
    const Tensors expected = exact_operations(dtype);
    for (size_t i = 0; i < found.size(); ++i) {
      CAPTURE(i);
      CHECK(difference(elements_of(found[i]), elements_of(expected[i]), found[i].dtype()) == "");
    }
  }
}

WEBGPU_TEST("transcendental functions are within 8 places of the interpreter's") {
  const auto compute = [] {
    // Of both signs, from 2^-40 to 2^40.
    const Tensor steps = arange(4001, i32), size = ((87 << 23) + steps * 167'772).bitcast(f32);
    const Tensor x = where(steps % 2 == 0, size, -size).realize();
    return concat({exp(x),   exp2(x),  expm1(x), log(x),  log2(x), log10(x),    log1p(x),   sin(x),
                   cos(x),   tan(x),   asin(x),  acos(x), atan(x), sinh(x),     cosh(x),    tanh(x),
                   asinh(x), acosh(x), atanh(x), erf(x),  erfc(x), pow(x, 2.7), hypot(x, 3)})
        .to_vector<float>();
  };
  const std::vector<float> found = compute();
  const Runtime runtime(interpreted());
  const auto is_near = [](float ours, float expected) {
    return !std::isnormal(expected) || std::abs(ours - expected) <= std::ldexp(8.0, std::ilogb(expected) - 23);
  };
  const std::vector<float> exact = compute();
  CHECK(std::ranges::mismatch(found, exact, is_near).in1 - found.begin() == std::ssize(found));
}

WEBGPU_TEST("copies and literals keep the bits of NaNs and subnormals") {
  const std::vector<uint32_t> bits{0x7f800001, 0xffc12345, 0x00000001, 0x807fffff, 0x80000000};
  const Tensor x = tensor(bits, {5}).bitcast(f32).realize();
  const Tensor copied = where(arange(5) < 9, take(x.flip(0), 4 - arange(5)), 0).realize();
  CHECK(copied.bitcast(u32).to_vector<uint32_t>() == bits);
  const Tensor padded = jit([](Tensor given) { return pad(given, {{1, 0}}, 0x1p-149); })(x);
  CHECK(padded.bitcast(u32).to_vector<uint32_t>()[0] == 1);
}

WEBGPU_TEST("f64 can be held and moved, but not computed with") {
  const Tensor held = tensor(std::vector{0.1}, {1});
  CHECK((held.to("cpu") * 2).item<double>() == 0.2);
  CHECK_FAILS(held + 1, DTypeError, "+: webgpu:0 cannot compute with f64");
  CHECK_FAILS(ones({1}).cast(f64), DTypeError, "cannot compute with f64");
  const std::vector model{param(zeros({1}))};
  nn::load_state_dict(model, {{"0", held}});
  CHECK(model[0].item<float>() == 0.1F);

  const Device device = held.device();
  const Runtime host({.device = "cpu"});
  CHECK((linspace(0, 1, 3).to(device) * 2).to_vector<float>() == std::vector<float>{0, 1, 2});
}

WEBGPU_TEST("what the library does in f64 elsewhere works without it") {
  CHECK(checks::values(arange(0.5, 1.2, 0.25)) == checks::exactly({0.5, 0.75, 1}));
  const Tensor large = tensor({int64_t{1} << 40, INT64_MIN});
  CHECK(checks::values(isclose(large, large + tensor({1, 0}), {.rtol = 0})) == checks::exactly({0, 1}));
}

WEBGPU_TEST("a launch may have more workgroups than a dispatch") {
  const Case test = Case::of({arange(140'000, i32)});
  const auto one_thread_each = [](const uop::UOp& kernel, const uop::Target&) {
    codegen::Transformer transformer(kernel);
    transformer.bind(0, uop::Mode::shard);
    return transformer;
  };
  exec::Context context({});
  const auto outputs = exec::make_plan(test.request, webgpu(), context, one_thread_each)->run(context, test.arguments);
  std::vector<int32_t> found(140'000), expected(140'000);
  webgpu().download(found.data(), outputs[0]->address(), 4 * found.size());
  std::iota(expected.begin(), expected.end(), 0);
  CHECK((found == expected));
}

WEBGPU_TEST("a thread may loop for longer than lavapipe counts") {
  for (const int length : {43'000, 200'000}) {
    const Tensor counts = scatter_add(zeros({2}, i32), 0, arange(length) % 2, ones({length}, i32));
    CHECK(counts.to_vector<int>() == std::vector{length / 2, length / 2});
  }
}

WEBGPU_TEST("a tensor that no binding can hold is a LimitError") {
  CHECK_FAILS(zeros({wgsl().target().most_buffer_bytes / 4 + 1}).realize(), LimitError, "bytes in one tensor");
  CHECK_THROWS_AS(webgpu().allocate(size_t{1} << 50), LimitError);
  CHECK(sum(arange(4)).item<int>() == 6);
}

WEBGPU_TEST("transfers may have any length") {
  for (const int length : {1, 3, 6, (16 << 20) + 5}) {
    std::vector<uint8_t> bytes(length, 7);
    bytes.back() = 9;
    CHECK((tensor(bytes, {length}).to_vector<uint8_t>() == bytes));
  }
}

WEBGPU_TEST("a kernel's time is measured") {
  const Runtime runtime({.profile = true});
  exp(arange(100'000, f32)).realize();
  REQUIRE(runtime.profile().size() == 1);
  CHECK(runtime.profile()[0].seconds > 0);
  CHECK(runtime.profile()[0].seconds < 60);
}

WEBGPU_TEST("dumped source is accepted as it is, and faulty source is a CompileError") {
  const support::TemporaryDirectory folder;
  const Runtime runtime({.dump_dir = folder.path()});
  softmax(arange(77, f32)).realize();
  const std::filesystem::path file = std::filesystem::directory_iterator(folder.path())->path();
  CHECK(file.extension() == ".wgsl");
  device::Source source{file.stem(), *support::read_file(file)};
  CHECK_NOTHROW(wgsl().load(source, wgsl().compile(source)));

  source.text += "fn faulty() { undeclared(); }";
  for (const char* part : {"undeclared", ".wgsl"}) {
    CHECK_FAILS(exec::build_kernels(wgsl(), {&source, 1}, {}), CompileError, part);
  }
  CHECK(sum(arange(4)).item<int>() == 6);
}

// wgpu lets this through, so it shows whether Vulkan's validation layers are listening.
TEST_CASE("program: too much workgroup memory" * doctest::skip()) {
  const device::Source source{"main", R"(
    var<workgroup> tile: array<u32, 100000>;
    @compute @workgroup_size(1) fn main() { tile[0] = 1u; })"};
  CHECK_NOTHROW(wgsl().load(source, wgsl().compile(source)));
}

}  // namespace
}  // namespace mind::property

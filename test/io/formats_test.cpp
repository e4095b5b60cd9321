// Reading what other libraries wrote, and saving.
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "io/files.h"

namespace {

namespace fs = std::filesystem;
using namespace mind;
using namespace checks;
using namespace files;

void check_edges(const Named& loaded) {
  CHECK(loaded.at("scalar").shape() == Shape{});
  CHECK(loaded.at("scalar").item<float>() == 2.5F);
  CHECK(loaded.at("empty").shape() == Shape{2, 0, 3});
  CHECK(loaded.at("empty").dtype() == i16);
}

bool numpy_has(DType dtype) { return dtype != bf16 && dtype != f8e4m3 && dtype != f8e5m2; }

/// Makes writing fail, as a full disk does.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    (void)std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit old_ = {};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

TEST_CASE("safetensors: every dtype, as the reference library writes it") {
  const Named loaded = load_safetensors(written_by_python("dtypes.safetensors"));
  for (const DType dtype : all_dtypes()) check_sample(loaded.at(printed(dtype)), dtype);
  check_edges(loaded);
  CHECK(loaded.at("f32").device() == zeros({}).device());
  CHECK(load_safetensors_metadata(written_by_python("dtypes.safetensors")).at("note") == "naïve");
}

TEST_CASE("safetensors: what is saved loads again, aligned and without a copy") {
  const Runtime runtime({.device = "cpu"});
  const Scratch scratch;
  Named tensors = load_safetensors(written_by_python("dtypes.safetensors"));
  tensors["a \"quoted\"\n名前"] = tensor({true, false, true});
  tensors["lazy"] = tensors["f32"].transpose(0, 2) * 2;
  tensors["number"] = tensor(7);
  const std::map<std::string, std::string> metadata = {{"format", "pt"}, {"", "\t"}};
  save_safetensors(scratch / "a", tensors, {.metadata = metadata});

  const uint64_t before = runtime.stats().bytes_in_use;
  const Named loaded = load_safetensors(scratch / "a");
  const Tensor parameter = param(loaded.at("f32")).realize();
  CHECK(runtime.stats().bytes_in_use == before);
  CHECK(identical(loaded, tensors));
  CHECK(load_safetensors_metadata(scratch / "a") == metadata);

  save_safetensors(scratch / "none", {});
  CHECK(load_safetensors(scratch / "none").empty());
}

BACKEND_TEST("safetensors: a misaligned tensor is copied") {
  const Scratch scratch;
  const std::string header = R"({"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}} )";
  REQUIRE(header.size() == 55);
  const std::string data("\0\0\x80\x3f\0\0\0\x40", 8);
  const Tensor x = load_safetensors(scratch.write("a", std::string("\x37\0\0\0\0\0\0\0", 8) + header + data)).at("x");
  CHECK(reinterpret_cast<uintptr_t>(data_ptr(x).get()) % 4 == 0);
  CHECK(values(x * 2) == exactly({2, 4}));
}

BACKEND_TEST("saving over a mapped file that is unread leaves both with the data") {
  const Scratch scratch;
  const Tensor x = sample_f32({5000}, 1);
  save_safetensors(scratch / "a", {{"x", x}});
  const Named unread = load_safetensors(scratch / "a");
  save_safetensors(scratch / "a", unread);
  const Named again = load_safetensors(scratch / "a");
  save_safetensors(scratch / "a", {});
  CHECK(values(unread.at("x")) == values(x));
  CHECK(values(again.at("x")) == values(x));

  save_npy(scratch / "b", x);
  const Tensor array = load_npy(scratch / "b");
  save_npy(scratch / "b", array * 2);
  CHECK(values(array) == values(x));
  CHECK(values(load_npy(scratch / "b")) == values(x * 2));
}

BACKEND_TEST("training a mapped parameter leaves its file alone") {
  const Scratch scratch;
  save_safetensors(scratch / "a", {{"w", tensor({1.0, 2.0})}});
  const Tensor w = param(load_safetensors(scratch / "a").at("w"));
  auto step = jit([&] { w.assign(w * 2); });
  step();
  step();
  CHECK(values(w) == exactly({4, 8}));
  CHECK(values(load_safetensors(scratch / "a").at("w")) == exactly({1, 2}));
}

TEST_CASE("safetensors: a sharded model loads by its index or its folder") {
  for (const char* name : {"sharded", "sharded/model.safetensors.index.json"}) {
    const Named loaded = load_safetensors(written_by_python(name));
    CHECK(loaded.size() == 2);
    check_sample(loaded.at("f32"), f32);
    check_sample(loaded.at("i32"), i32);
    CHECK(load_safetensors_metadata(written_by_python(name)).at("format") == "pt");
  }
}

TEST_CASE("safetensors: a folder's weights are found, or it says why not") {
  const Scratch scratch;
  CHECK_FAILS(load_safetensors(scratch.path()), FormatError, "no .safetensors file");
  scratch.write("pytorch_model.bin", "");
  CHECK_FAILS(load_safetensors(scratch.path()), FormatError, "pickled PyTorch");
  save_safetensors(scratch / "model-00001-of-00002.safetensors", {});
  CHECK_FAILS(load_safetensors(scratch.path()), FormatError, "no index");
  fs::remove(scratch / "model-00001-of-00002.safetensors");
  save_safetensors(scratch / "adapter.safetensors", {{"adapter", tensor(1)}});
  CHECK(load_safetensors(scratch.path()).contains("adapter"));
  save_safetensors(scratch / "other.safetensors", {});
  CHECK_FAILS(load_safetensors(scratch.path()), FormatError, "adapter.safetensors, other.safetensors");
  save_safetensors(scratch / "blob", {{"model", tensor(1)}});
  fs::create_symlink("blob", scratch / "model.safetensors");
  CHECK(load_safetensors(scratch.path()).contains("model"));
}

TEST_CASE("safetensors: shards are replaced all together, or not at all") {
  const Scratch scratch;
  const fs::path index = scratch / "model.safetensors.index.json";
  const auto model = [](unsigned seed, int last) {
    return Named{{"a", sample_f32({2}, seed)}, {"b", sample_f32({2}, seed)}, {"c", sample_f32({last}, seed)}};
  };
  save_safetensors(index, model(1, 9), {.metadata = {{"step", "1"}}, .max_shard_bytes = 16});
  CHECK(load_safetensors(scratch / "model-00001-of-00002.safetensors").size() == 2);
  CHECK(load_safetensors_metadata(index).at("step") == "1");
  const Named unread = load_safetensors(scratch.path());
  {
    const Named large = model(2, 1 << 20);
    const FileSizeLimit limit(1 << 20);
    CHECK_FAILS(save_safetensors(index, large, {.max_shard_bytes = 16}), Error, "cannot write");
  }
  CHECK(scratch.file_count() == 3);
  CHECK(identical(load_safetensors(index), model(1, 9)));

  save_safetensors(index, model(3, 9), {.max_shard_bytes = 16});
  CHECK(scratch.file_count() == 3);
  CHECK(identical(load_safetensors(index), model(3, 9)));
  CHECK(identical(unread, model(1, 9)));
}

TEST_CASE("saving keeps permissions, and writes through symbolic links") {
  const Scratch scratch;
  fs::create_directory(scratch / "snapshot");
  fs::create_symlink("../blob", scratch / "snapshot/link");
  save_npy(scratch / "snapshot/link", tensor(1));
  const fs::perms permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(scratch / "blob", permissions);
  save_npy(scratch / "snapshot/link", tensor(2));
  CHECK(fs::is_symlink(scratch / "snapshot/link"));
  CHECK(fs::status(scratch / "blob").permissions() == permissions);
  CHECK(load_npy(scratch / "blob").item<int>() == 2);
}

TEST_CASE("a save that fails leaves the old file, and nothing else") {
  const Scratch scratch;
  const fs::path path = scratch.write("a", "old");
  const Tensor one = tensor(1.0);
  CHECK_FAILS(save_safetensors(path, {{"x", Tensor()}}), Error, "'x' is undefined");
  CHECK_FAILS(save_safetensors(path, {{"__metadata__", one}}), Error, "reserved");
  CHECK_FAILS(save_safetensors(path, {}, {.metadata = {{"key", "\xff"}}}), Error, "UTF-8");
  CHECK_FAILS(save_safetensors(path, {}, {.max_shard_bytes = 1}), Error, "the path of an index");
  CHECK_FAILS(save_safetensors(path, {{"x", take(ones({2}), tensor({5}))}}), IndexError, "take");
  CHECK_FAILS(save_npy(path, one.cast(bf16)), DTypeError, "NumPy has no bf16");
  CHECK_FAILS(save_npz(path, {{"\xff", one}}), Error, "UTF-8");
  CHECK_FAILS(save_npz(path, {{std::string(70000, 'x'), one}}), Error, "too long");
  CHECK_FAILS(jit([&](Tensor x) { save_npy(path, x); })(ones({2})), TraceError, "while tracing");
  CHECK(contents(path) == "old");
  CHECK(scratch.file_count() == 1);
}

TEST_CASE("paths that cannot be read or written are named") {
  const Scratch scratch;
  REQUIRE(mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  fs::create_symlink("loop", scratch / "loop");
  CHECK_FAILS(load_safetensors(scratch / "absent"), Error, "absent: No such file");
  CHECK_FAILS(load_npy(scratch / "pipe"), Error, "pipe: it is not a regular file");
  CHECK_FAILS(load_npz(scratch.path()), Error, "not a regular file");
  CHECK_FAILS(save_npy(scratch / "pipe", tensor(1)), Error, "pipe: it is not a regular file");
  CHECK_FAILS(save_npy(scratch / "absent/a", tensor(1)), Error, "absent/a: No such file");
  CHECK_FAILS(save_npy(scratch / "loop", tensor(1)), Error, "symbolic links");
}

TEST_CASE("npy: every header version, order and byte order") {
  for (const char* name : {"version1.npy", "version2.npy", "version3.npy"}) {
    check_sample(load_npy(written_by_python(name)), f32);
  }
  check_sample(load_npy(written_by_python("fortran_big_endian.npy")), f64);
}

TEST_CASE("npy: headers as older and other writers spell them") {
  const Scratch scratch;
  const auto load = [&](const std::string& text) {
    const std::string start = std::string("\x93NUMPY\1\0", 8) + static_cast<char>(text.size()) + '\0';
    return values(load_npy(scratch.write("a", start + text + "\1\2")));
  };
  CHECK(load("{'descr': '>u2', 'fortran_order': False, 'shape': (1L,), }\n") == exactly({258}));
  CHECK(load(R"({"shape":(1,),"fortran_order":True,"descr":"<u2"})") == exactly({513}));
}

TEST_CASE("npy: saving gives NumPy's bytes") {
  const Scratch scratch;
  save_npy(scratch / "a", load_npy(written_by_python("version3.npy")));
  CHECK(contents(scratch / "a") == contents(written_by_python("version1.npy")));
  save_npy(scratch / "a", tensor({true}));
  CHECK(contents(scratch / "a").substr(10, 58) == "{'descr': '|b1', 'fortran_order': False, 'shape': (1,), } ");
}

TEST_CASE("npz: every dtype, in both byte orders") {
  const Named loaded = load_npz(written_by_python("dtypes.npz"));
  for (const DType dtype : all_dtypes()) {
    if (!numpy_has(dtype)) continue;
    check_sample(loaded.at(printed(dtype)), dtype);
    check_sample(loaded.at("big/" + printed(dtype)), dtype);
  }
  check_sample(loaded.at("fortran"), i32);
  check_edges(loaded);
}

TEST_CASE("npz: stored, deflated, zip64, streamed and empty") {
  for (const char* name : {"stored.npz", "deflated.npz", "zip64.npz", "streamed.npz"}) {
    const Named loaded = load_npz(written_by_python(name));
    CHECK(loaded.size() == 2);
    check_sample(loaded.at("a"), f32);
    check_sample(loaded.at("ü"), bool_);
  }
  CHECK(load_npz(written_by_python("nothing.npz")).empty());
}

TEST_CASE("npz: what is saved loads again, without a copy unless it is compressed") {
  const Runtime runtime({.device = "cpu"});
  const Scratch scratch;
  Named tensors = load_npz(written_by_python("dtypes.npz"));
  tensors["noise.npy"] = sample_f32({70000}, 1);
  tensors["zeros"] = zeros({300000});
  save_npz(scratch / "stored", tensors);
  save_npz(scratch / "deflated", tensors, {.compressed = true});
  const uint64_t before = runtime.stats().bytes_in_use;
  const Named stored = load_npz(scratch / "stored");
  CHECK(runtime.stats().bytes_in_use == before);
  CHECK(identical(stored, tensors));
  CHECK(identical(load_npz(scratch / "deflated"), tensors));
  CHECK(fs::file_size(scratch / "deflated") < fs::file_size(scratch / "stored") / 4);

  save_npz(scratch / "nothing", {});
  CHECK(contents(scratch / "nothing") == contents(written_by_python("nothing.npz")));
}

}  // namespace

// Files that are damaged, truncated or lying.
#include "io/files.h"
#include "io/memory_cap.h"
#include "io/zip.h"
#include "support/format.h"

namespace {

namespace fs = std::filesystem;
using namespace mind;
using namespace files;

Named load(const fs::path& path) {
  if (path.extension() == ".npy") return {{"", load_npy(path)}};
  return path.extension() == ".npz" ? load_npz(path) : load_safetensors(path);
}

/// The message, which must name the file; empty if it loads.
std::string refusal(const fs::path& path) {
  try {
    load(path);
    return "";
  } catch (const FormatError& error) {
    CHECK(std::string_view(error.what()).starts_with(path.native() + ": "));
    return error.what();
  }
}

void check_refused(const std::string& name, const std::string& bytes, const char* cause) {
  const Scratch scratch;
  const Runtime runtime;
  const std::string message = refusal(scratch.write(name, bytes));
  CHECK_MESSAGE(message.find(cause) != message.npos, "'", message, "' lacks '", std::string(cause), "'");
  CHECK(runtime.stats().peak_bytes == 0);
}

template <class Integer>
std::string bytes_of(Integer value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string safetensors(const std::string& header, size_t data_size = 0) {
  return bytes_of<uint64_t>(header.size()) + header + std::string(data_size, '\2');
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

std::string npy(const std::string& type, const std::string& shape, size_t data_size) {
  const std::string text = "{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + "}";
  return std::string("\x93NUMPY\1\0", 8) + bytes_of<uint16_t>(text.size()) + text + std::string(data_size, '\2');
}

std::string zip(const std::vector<std::pair<std::string, std::string>>& members, bool deflated) {
  const Scratch scratch;
  support::AtomicFile file(scratch / "a");
  io::ZipWriter archive(file, deflated);
  for (const auto& [name, bytes] : members) archive.add(name, {bytes});
  archive.finish();
  file.commit();
  return contents(scratch / "a");
}

/// Changes a field of the first member's entry in the directory.
template <class Integer>
std::string with_field(std::string archive, size_t offset, Integer value) {
  return archive.replace(archive.find("PK\1\2") + offset, sizeof value, bytes_of(value));
}

TEST_CASE("safetensors: a header that is not what the format says") {
  const auto refused = [](const std::string& bytes, const char* cause) { check_refused("a", bytes, cause); };
  refused(bytes_of(UINT64_MAX) + "{}", "header needs 18446744073709551615 bytes");
  refused(safetensors("{"), "JSON is invalid");
  refused(safetensors("{} x"), "JSON is invalid at offset 3, where it reads 'x'");
  refused(safetensors(std::string("{}\0x", 4)), "JSON is invalid");
  refused(safetensors("{\"\xff\":1}"), "JSON is invalid");
  refused(safetensors("[]"), "not an object");
  refused(safetensors(std::string(1000000, '[')), "nested");
  refused(safetensors(R"({"x":1})"), "tensor 'x': it has no dtype");
  refused(safetensors(R"({"x":{"dtype":"U8","data_offsets":[0,0]}})"), "shape is missing");
  refused(safetensors(R"({"__metadata__":{"a":1}})"), "not a map of strings");

  const Scratch scratch;
  fs::resize_file(scratch.write("sparse", bytes_of<uint64_t>(200'000'000) + "{"), 300'000'000);
  CHECK_FAILS(load_safetensors(scratch / "sparse"), FormatError, "longer than 100000000 bytes");
}

TEST_CASE("safetensors: entries that lie") {
  const auto refused = [](const std::string& entries, size_t data_size, const char* cause) {
    check_refused("a", safetensors("{" + entries + "}", data_size), cause);
  };
  const std::string first = entry("a", "U8", "4", "0,4") + ",";
  refused(entry("x", "F32", "2", "0,8"), 4, "tensor 'x': truncated or damaged");
  refused(entry("x", "F32", "2", "18446744073709551607,18446744073709551615"), 8, "truncated or damaged");
  refused(entry("x", "F32", "2", "8,0"), 8, "not a start and an end");
  refused(entry("x", "F32", "2", "0"), 8, "not a start and an end");
  refused(entry("x", "F32", "1000000000000", "0,8"), 8, "needs 4000000000000 bytes, and there are 8");
  refused(entry("x", "U8", "4294967296,4294967296", "0,0"), 0, "overflows");
  refused(entry("x", "U8", "0,9223372036854775808", "0,0"), 0, "overflows");
  for (const char* extent : {"-1", "1.0", "\"1\"", "18446744073709551616"}) {
    refused(entry("x", "U8", extent, "0,1"), 1, "shape is missing, or is not");
  }
  refused(entry("x", "U8", support::join(std::vector<int>(33, 1)), "0,1"), 1, "more than 32 axes");
  refused(entry("x", "C64", "1", "0,8"), 8, "'C64', is not one of");
  refused(first + entry("b", "U8", "4", "2,6"), 6, "tensor 'b': its data overlaps");
  refused(first + entry("b", "U8", "4", "6,10"), 10, "2 bytes before it belong to no tensor");
  refused(first + entry("b", "U8", "4", "4,8"), 9, "last 1 bytes belong to no tensor");
  refused(first + entry("\\u0061", "U8", "4", "4,8"), 8, "'a' appears twice");
  refused(first + entry("b", "BOOL", "4", "4,8"), 8, "tensor 'b': a bool is neither 0 nor 1");
}

TEST_CASE("safetensors: an index that lies") {
  const Scratch scratch;
  fs::create_directory(scratch / "model");
  for (const char* name : {"outside", "model/one"}) save_safetensors(scratch / name, {{"x", tensor(1)}});
  save_safetensors(scratch / "model/two", {{"x", tensor(1)}, {"y", tensor(1)}});
  const auto load_index = [&](const std::string& map) {
    return load_safetensors(scratch.write("model/index.json", R"({"weight_map":)" + map + "}"));
  };
  CHECK(load_index(R"({"x":"one"})").size() == 1);
  CHECK_FAILS(load_index(R"({"x":"../outside"})"), FormatError, "index.json: the shard '../outside' is outside");
  CHECK_FAILS(load_index(R"({"x":")" + (scratch / "outside").native() + "\"}"), FormatError, "outside its folder");
  CHECK_FAILS(load_index(R"({"x":"three"})"), FormatError, "'three' is missing");
  CHECK_FAILS(load_index(R"({"x":"index.json"})"), FormatError, "header");
  CHECK_FAILS(load_index(R"({"y":"one"})"), FormatError, "'y' is not in its shard");
  CHECK_FAILS(load_index(R"({"x":"one","y":"two"})"), FormatError, "'x' is in two shards");
  CHECK_FAILS(load_index(R"({"x":"one","x":"two"})"), FormatError, "appears twice");
  CHECK_FAILS(load_index("[]"), FormatError, "weight_map");
}

TEST_CASE("a file of another kind is called what it is") {
  for (const char* name : {"a.safetensors", "a.json", "a.npy", "a.npz"}) {
    check_refused(name, "", "it is empty");
    check_refused(name, "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer");
    check_refused(name, "<!DOCTYPE html><html></html>", "web page");
    check_refused(name, contents(written_by_python("zipped.bin")), "pickled PyTorch checkpoint");
    check_refused(name, contents(written_by_python("legacy.bin")), "pickled PyTorch checkpoint");
  }
  check_refused("a.npy", contents(written_by_python("stored.npz")), "load_npz");
  check_refused("a.npz", contents(written_by_python("version1.npy")), "load_npy");
}

TEST_CASE("npy: arrays that are not tensors, and headers that lie") {
  const auto refused = [](const std::string& bytes, const char* cause) {
    check_refused("a.npy", bytes, cause);
    check_refused("a.npz", zip({{"x.npy", bytes}}, true), cause);
  };
  refused(contents(written_by_python("pickled.npy")), "pickled array");
  refused(contents(written_by_python("structured.npy")), "structured array");
  refused(contents(written_by_python("complex.npy")), "its dtype, '<c8'");
  refused(npy("", "()", 1), "its dtype, ''");
  refused(npy("<f4", "(1000000000000,)", 8), "needs 4000000000000 bytes, and there are 8");
  refused(npy("<f4", "(1,)", 8), "needs 4 bytes, and there are 8");
  refused(npy("<f8", "(2305843009213693952,)", 0), "overflows");
  refused(npy("<f4", "(-1,)", 4), "expected an extent");
  refused(npy("<f4", "(18446744073709551616,)", 0), "expected an extent");
  refused(npy("<f4", "(), 'shape': ()", 4), "appears twice");
  refused(npy("|b1", "(2,)", 2), "neither 0 nor 1");
  refused(std::string("\x93NUMPY\4\0", 8), "version, 4.0");
  refused(std::string("\x93NUMPY\2\0", 8) + bytes_of(UINT32_MAX), "too long");
}

TEST_CASE("npz: an archive that lies") {
  constexpr size_t flags = 8, method = 10, checksum = 16, size = 55, packed_size = 63;  // with a name of five letters
  const auto refused = [](const std::string& bytes, const char* cause) { check_refused("a.npz", bytes, cause); };
  const std::string array = npy("|u1", "(100000,)", 100000), boast = npy("|u1", "(1000000000000,)", 0);
  for (const bool deflated : {false, true}) {
    const std::string archive = zip({{"x.npy", array}, {"y.npy", array}}, deflated);
    refused(with_field<uint32_t>(archive, checksum, 1), "member 'x.npy': it is damaged: its checksum");
    refused(with_field<uint16_t>(archive, flags, 1), "encrypted");
    refused(with_field<uint16_t>(archive, method, 12), "method 12");
    refused(with_field<uint64_t>(archive, packed_size, UINT64_MAX), "truncated or damaged");
    refused(with_field<uint64_t>(archive, packed_size, archive.find("PK\1\2") - 128), "overlaps");
    refused(zip({{"x.npy", array}, {"x", array}}, deflated), "'x' appears twice");
    const std::string padding(100000, '\0');
    refused(with_field<uint64_t>(zip({{"x.npy", boast + padding}}, deflated), size, boast.size() + 1000000000000),
            "not the 10000000000");
    refused(with_field<uint64_t>(zip({{"x.npy", array + padding}}, deflated), size, array.size()), "it is longer than");
  }
}

TEST_CASE("limits: the JSON of a safetensors file and of an index") {
  const Scratch scratch;
  const MemoryCap cap;
  const auto refused = [&](const std::string& json, const char* cause) {
    CHECK_FAILS(load(scratch.write("a", safetensors(json))), FormatError, cause);
    CHECK_FAILS(load(scratch.write("a.json", json)), FormatError, cause);
  };
  refused(repeated("[", 16) + repeated("]", 16), "not an object");
  refused(repeated("[", 17) + repeated("]", 17), "nested more than 16 deep");
  refused("[" + repeated("{},", 1 << 23) + "0]", "more than 2097152 values");
  fs::resize_file(scratch.write("a", bytes_of<uint64_t>(1'000'000'000)), 2'000'000'000);
  CHECK_FAILS(load(scratch / "a"), FormatError, "longer than 100000000 bytes");
  fs::resize_file(scratch / "a.json", 1'000'000'000);
  CHECK_FAILS(load(scratch / "a.json"), FormatError, "longer than 100000000 bytes");
}

TEST_CASE("limits: the header of an array, and the members of an archive") {
  const Scratch scratch;
  const MemoryCap cap;
  const auto with_axes = [&](int count) {
    return load_npy(scratch.write("a.npy", npy("|u1", "(" + repeated("1,", count) + ")", 1)));
  };
  CHECK(with_axes(32).rank() == 32);
  CHECK_FAILS(with_axes(33), FormatError, "more than 32 axes");
  fs::resize_file(scratch.write("a.npy", std::string("\x93NUMPY\2\0", 8) + bytes_of(65536)), 1'000'000'000);
  CHECK_FAILS(load(scratch / "a.npy"), FormatError, "its header of 65536 bytes is too long");

  const std::string array = npy("|u1", "()", 1), archive = zip({{"x.npy", array}, {"y.npy", array}}, true);
  const auto claiming = [&](uint64_t members) {
    return load(
        scratch.write("a.npz", std::string(archive).replace(archive.find("PK\6\6") + 32, 8, bytes_of(members))));
  };
  CHECK(claiming(2).size() == 2);
  CHECK_FAILS(claiming(1), FormatError, "more members than the 1 that it claims");
  CHECK_FAILS(claiming((1 << 24) + 1), FormatError, "more than 16777216 members");
  CHECK_FAILS(load(scratch.write("a.npz", with_field<uint64_t>(archive, 55, 1 << 20))), FormatError, "1032 times");
}

TEST_CASE("limits: an archive that would unpack to more than the memory" * doctest::skip(!MemoryCap::is_enforced)) {
  constexpr size_t method = 10, size = 55;
  const Scratch scratch;
  const MemoryCap cap;
  // The data is no deflate stream, so this error shows that none of it was unpacked.
  const std::string archive =
      with_field<uint16_t>(zip({{"x.npy", repeated("\7", cap.bytes() / 1000)}}, false), method, 8);
  CHECK_FAILS(load(scratch.write("a.npz", with_field(archive, size, cap.bytes() + 1))), LimitError, "it unpacks to");
}

const std::vector<const char*> samples = {"dtypes.safetensors", "version1.npy", "version2.npy", "stored.npz",
                                          "deflated.npz",       "zip64.npz",    "streamed.npz"};

TEST_CASE("a file that is cut at any length is refused") {
  const Scratch scratch;
  for (const std::string name : samples) {
    const std::string bytes = contents(written_by_python(name.c_str()));
    const fs::path path = scratch.write(name, bytes);
    for (size_t length = bytes.size(); length-- > 0;) {
      fs::resize_file(path, length);
      CHECK_MESSAGE(!refusal(path).empty(), name, " loads when cut to ", length);
    }
  }
}

TEST_CASE("a file with corrupt bytes is refused or loads, and an archive never loads other data") {
  const Scratch scratch;
  std::mt19937 random(1);
  for (const std::string name : samples) {
    const Named original = load(written_by_python(name.c_str()));
    int refusals = 0;
    for (int round = 0; round < 400; ++round) {
      std::string bytes = contents(written_by_python(name.c_str()));
      for (int i = 0; i <= round % 3; ++i) {
        const size_t place = random() % bytes.size();
        bytes[place] = static_cast<char>(round % 2 == 0 ? random() : '0' + random() % 10);
      }
      const fs::path path = scratch.write(name, bytes);
      if (!refusal(path).empty()) {
        ++refusals;
      } else if (name.ends_with(".npz")) {
        CHECK_MESSAGE(identical(load(path), original), name, " in round ", round);
      }
    }
    CHECK(refusals > 200);
  }
}

}  // namespace

// An .npy or .npz file. The first part of an input says which, and whether to supply its lengths and checksums.
#include "io/zip.h"
#include "mind/io.h"
#include "target.h"

namespace fuzz {
namespace {

using namespace mind;

/// Of version 1.
std::string npy_of(std::string_view header, std::string_view data) {
  std::string file("\x93NUMPY\1\0", 8);
  support::append_number<uint16_t>(file, header.size());
  return file.append(header).append(data);
}

/// With one member for each word of `names`.
std::filesystem::path zip_of(std::string_view names, std::string_view member, bool deflated) {
  support::AtomicFile file(scratch("made.npz"));
  io::ZipWriter archive(file, deflated);
  for (const std::string& name : words_of(names.substr(0, 32))) archive.add(name, {name.ends_with('/') ? "" : member});
  archive.finish();
  file.commit();
  return scratch("made.npz");
}

void load_archive(const std::filesystem::path& path) {
  for (const auto& [name, tensor] : load_npz(path)) read_all(tensor);
}

void parse_numpy(std::string_view input) {
  const std::vector<std::string_view> whole = parts_of(input, 2), parts = parts_of(input, 4);
  if (whole[0] == "npy") return read_all(load_npy(as_file("a.npy", whole[1])));
  if (whole[0] == "npz") return load_archive(as_file("a.npz", whole[1]));
  const std::string array = npy_of(parts[1], parts[2]);
  if (parts[0] == "header") return read_all(load_npy(as_file("a.npy", array)));
  load_archive(zip_of(parts[3], array, parts[0] == "deflated"));
}

/// As programs write it that have no need of zip64, with one stored member called `x`.
std::string narrow_zip_of(const std::string& member) {
  const auto numbers = [](std::initializer_list<size_t> values) {
    std::string bytes;
    for (const size_t value : values) support::append_number<uint32_t>(bytes, value);
    return bytes;
  };
  const std::string wide = contents(zip_of("x", member, false)), checksum = wide.substr(14, 4);
  const std::string common = std::string(10, '\0') + checksum + numbers({member.size(), member.size(), 1});
  const std::string local = "PK\3\4" + common + "x" + member;
  const std::string entry = "PK\1\2\x14\3" + common + std::string(14, '\0') + "x";
  return local + entry + "PK\5\6" + numbers({0, 0x10001, entry.size(), local.size()}) + std::string(2, '\0');
}

Strings numpy_seeds() {
  Strings seeds;
  for (const DType dtype : {bool_, i8, u16, f16, i32, f32, u64, f64}) {
    save_npy(scratch("seed"), sample(dtype));
    seeds.push_back(joined({"npy", contents(scratch("seed"))}));
  }
  for (const bool compressed : {false, true}) {
    save_npz(scratch("seed"), {{"x", sample(u8)}, {"y", tensor(true)}}, {.compressed = compressed});
    seeds.push_back(joined({"npz", contents(scratch("seed"))}));
  }
  const std::string header = "{'descr': '>i2', \"fortran_order\": True, 'shape': (2L, 1, 2), }\n";
  for (const char* kind : {"header", "stored", "deflated"}) {
    seeds.push_back(joined({kind, header, "abcdefgh", "x.npy y z/"}));
  }
  seeds.push_back(joined({"npz", narrow_zip_of(npy_of(header, "abcdefgh"))}));
  seeds.push_back(joined({"npy", npy_of(header, "abcdefgh").replace(6, 1, "\2").insert(10, 2, '\0')}));
  return seeds;
}

Strings numpy_words() {
  return words_of(
      "'descr': 'fortran_order': 'shape': True False () [( |O |b1 <f8 >f4 =u2 0, 1,1,1,1,1,1,1,1, 4294967296 "
      "72057594037927935 18446744073709551615 .npy /data.pkl PK\1\2 PK\3\4 PK\5\6 PK\6\6 PK\6\7 \xff\xff\xff\xff");
}

const Registration numpy_target("numpy", {parse_numpy, numpy_seeds, numpy_words, 2048});

}  // namespace
}  // namespace fuzz

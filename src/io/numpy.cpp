// NumPy's files: an .npy is one array after a header, and an .npz is a zip archive of those.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <set>
#include <sstream>
#include <utility>

#include "io/array.h"
#include "io/safetensors.h"
#include "io/zip.h"
#include "mind/error.h"
#include "mind/io.h"
#include "mind/memory.h"
#include "support/resources.h"

namespace mind {
namespace {

namespace fs = std::filesystem;
using namespace io;

constexpr std::string_view magic = "\x93NUMPY", suffix = ".npy";
/// In the order of DType.
constexpr std::array<std::string_view, 15> type_codes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4",
                                                         "u8", "",   "",   "f2", "",   "f4", "f8"};
/// All that version 1 can hold. Only a structured array needs more.
constexpr size_t longest_text = 0xffff, longest_header = 12 + longest_text;

struct Header {
  DType dtype = f32;
  bool big_endian = false, fortran_order = false;
  std::vector<uint64_t> shape;
  size_t size = 0;
};

/// The header's text is a Python literal: `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  HeaderParser(const Source& file, std::string_view text) : file_(file), rest_(text) {}

  Header parse() {
    std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
    list("{", "}", [&] {
      const std::string_view key = string();
      if (missing.erase(key) == 0) file_.fail("its header's key {} is unknown, or appears twice", quote(key));
      expect(":");
      if (key == "descr") return type();
      if (key == "shape") return list("(", ")", [&] { header_.shape.push_back(extent()); });
      header_.fortran_order = accept("True");
      if (!header_.fortran_order) expect("False");
    });
    if (!missing.empty()) file_.fail("its header has no {}", *missing.begin());
    skip_spaces();
    if (!rest_.empty()) unexpected("the end");
    return header_;
  }

 private:
  void type() {
    if (accept("[")) file_.fail("it is a structured array; save each field as an array of its own");
    const std::string_view description = string();
    header_.big_endian = description.starts_with('>');
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O')) file_.fail("it is a pickled array of objects, which is never loaded, as that runs code");
    const size_t found = std::ranges::find(type_codes, code) - type_codes.begin();
    if (code.empty() || found == type_codes.size()) {
      file_.fail("its dtype, {}, is not a bool, an integer, or a float of 16 to 64 bits", quote(description));
    }
    header_.dtype = static_cast<DType>(found);
  }

  uint64_t extent() {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) unexpected("an extent, from 0 up and within 64 bits,");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // as Python 2 wrote a long
    return value;
  }

  std::string_view string() {
    skip_spaces();
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const size_t end = opens ? rest_.find(rest_[0], 1) : rest_.npos;
    if (end == rest_.npos) unexpected("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(1, end - 1);
  }

  template <class Item>
  void list(std::string_view opening, std::string_view closing, Item item) {
    expect(opening);
    while (!accept(closing)) {
      item();
      if (!accept(",")) return expect(closing);
    }
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) unexpected(quote(token));
  }
  [[noreturn]] void unexpected(std::string_view wanted) const {
    file_.fail("its header is damaged: expected {} at {}", wanted, quote(rest_.substr(0, 24)));
  }

  const Source& file_;
  std::string_view rest_;
  Header header_;
};

/// `start` is the beginning of a file of `file_size` bytes.
Header read_header(const Source& start, uint64_t file_size) {
  if (!start.bytes.starts_with(magic)) {
    start.reject_other_formats();
    start.fail("it doesn't begin as an .npy file does");
  }
  const auto major = start.number<uint8_t>(6, "the version"), minor = start.number<uint8_t>(7, "the version");
  if (major < 1 || major > 3 || minor != 0) start.fail("its version, {}.{}, is not 1.0, 2.0 or 3.0", major, minor);
  const size_t offset = major == 1 ? 10 : 12;
  const size_t length = major == 1 ? start.number<uint16_t>(8, "the header") : start.number<uint32_t>(8, "the header");
  if (length > longest_text) start.fail("its header of {} bytes is too long: damaged, or a structured array's", length);
  Header header = HeaderParser(start, start.range(offset, length, "the header")).parse();
  header.size = offset + length;
  check_size({header.dtype, header.shape, start}, file_size - std::min<uint64_t>(header.size, file_size));
  return header;
}

Tensor read_tensor(const Source& file, const Header& header) {
  io::Array array{header.dtype, header.shape, {file.name, file.bytes.substr(header.size), file.owner}};
  check_data(array);
  std::string swapped;
  if (const size_t size = element_size(header.dtype); header.big_endian && size > 1) {
    swapped = array.data.bytes;
    for (size_t i = 0; i < swapped.size(); i += size) std::reverse(&swapped[i], &swapped[i] + size);
    array.data = {file.name, swapped, nullptr};
  }
  if (!header.fortran_order) return to_tensor(array);
  std::ranges::reverse(array.shape);
  std::vector<int> reversed(array.shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return to_tensor(array).permute(reversed);
}

uint64_t memory_of_process() {
  uint64_t bytes = support::usable_memory_bytes();
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  }
  return bytes;
}

/// No ratio tells a decompression bomb from an array of zeros, so the limit is what there is room for.
void check_room(const Source& file, const std::vector<ZipMember>& members) {
  const bool stay_on_host = zeros({}).device() == "cpu";
  uint64_t needed = 0;
  for (const ZipMember& member : members) {
    if (member.deflated) needed = stay_on_host ? needed + member.size : std::max(needed, member.size);
  }
  if (const uint64_t room = memory_of_process(); needed > room) {
    support::fail<LimitError>("{}: it unpacks to {} bytes, and this process may use {}", file.name, needed, room);
  }
}

std::string header_of(const char* operation, const Tensor& tensor) {
  const std::string_view code = type_codes[static_cast<size_t>(tensor.dtype())];
  if (code.empty()) {
    std::ostringstream dtype;
    dtype << tensor.dtype();
    support::fail<DTypeError>("{}: NumPy has no {}; cast it to f32, or use save_safetensors", operation, dtype.str());
  }
  const std::string extents =
      support::join(tensor.shape(), ", ", [](const Dim& extent) { return std::to_string(extent.value()); });
  std::string text =
      support::text("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                    element_size(tensor.dtype()) == 1 ? '|' : '<', code, extents, tensor.rank() == 1 ? "," : "");
  constexpr size_t alignment = 64;
  std::string header = std::string(magic) + '\1' + '\0';
  while ((header.size() + sizeof(uint16_t) + text.size() + 1) % alignment != 0) text += ' ';
  append_number<uint16_t>(header, text.size() + 1);
  return header + text + '\n';
}

}  // namespace

Tensor load_npy(const fs::path& path) {
  const Source file = map_file(path);
  return read_tensor(file, read_header(file, file.bytes.size()));
}

void save_npy(const fs::path& path, const Tensor& tensor) {
  const std::string header = header_of("save_npy", tensor);
  const HostBytes data(tensor);
  support::AtomicFile file(path);
  file.append(header);
  file.append(data.bytes);
  file.commit();
}

std::map<std::string, Tensor> load_npz(const fs::path& path) {
  const Source file = map_file(path);
  file.reject_pytorch_checkpoint();
  const std::vector<ZipMember> members = read_zip(file);
  check_room(file, members);
  std::map<std::string, std::pair<ZipMember, Header>> checked;
  std::string buffer;
  for (const ZipMember& member : members) {
    if (member.name.ends_with('/') && member.size == 0) continue;  // a folder
    const Header header = read_header(member.unpack(longest_header, buffer), member.size);
    member.verify();
    const std::string name =
        member.name.substr(0, member.name.size() - (member.name.ends_with(suffix) ? suffix.size() : 0));
    if (!checked.try_emplace(name, member, header).second) file.fail("the name {} appears twice", quote(name));
  }
  Tensors tensors;
  for (const auto& [name, array] : checked) {
    const auto& [member, header] = array;
    tensors.emplace(name, read_tensor(member.unpack(member.size, buffer), header));
  }
  return tensors;
}

void save_npz(const fs::path& path, const std::map<std::string, Tensor>& tensors, const NpzOptions& options) {
  if (tensors.size() > most_members) support::fail<Error>("save_npz: an archive holds at most {} arrays", most_members);
  prepare_to_save("save_npz", tensors);
  support::AtomicFile file(path);
  ZipWriter archive(file, options.compressed);
  for (const auto& [name, tensor] : tensors) {
    if (name.size() + suffix.size() > UINT16_MAX || name.find('\0') != name.npos || !is_utf8(name)) {
      support::fail<Error>("save_npz: the name {} is too long, has a null character or is not UTF-8", quote(name));
    }
    archive.add(name + std::string(suffix), {header_of("save_npz", tensor), HostBytes(tensor).bytes});
  }
  archive.finish();
  file.commit();
}

}  // namespace mind

// What the tests of files and memory share.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "fixtures/fixtures.h"
#include "support/file.h"
#include "tensor/checks.h"

namespace files {

using Named = std::map<std::string, mind::Tensor>;

/// One that fixtures/files/write_files.py made.
inline std::filesystem::path written_by_python(const char* name) { return fixtures::folder() / "files" / name; }
inline std::string contents(const std::filesystem::path& path) { return mind::support::read_file(path).value(); }

inline std::vector<mind::DType> all_dtypes() {
  std::vector<mind::DType> dtypes;
  for (int i = 0; i <= static_cast<int>(mind::f64); ++i) dtypes.push_back(static_cast<mind::DType>(i));
  return dtypes;
}

/// The array that those files hold.
inline void check_sample(const mind::Tensor& tensor, mind::DType dtype) {
  CAPTURE(dtype);
  std::vector<double> expected = {0, 1, 2, 3, 4, 5, 2, 3, 4, 5, 6, 7};
  if (dtype == mind::bool_) std::fill(expected.begin() + 1, expected.end(), 1);
  CHECK(tensor.dtype() == dtype);
  CHECK(tensor.shape() == mind::Shape{2, 2, 3});
  CHECK(checks::values(tensor) == checks::exactly(expected));
}

inline bool identical(const Named& a, const Named& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.dtype() == y.second.dtype() && x.second.shape() == y.second.shape() &&
           to_bytes(x.second) == to_bytes(y.second);
  });
}

/// A folder to write in.
struct Scratch : mind::support::TemporaryDirectory {
  std::filesystem::path operator/(const std::string& name) const { return path() / name; }
  std::filesystem::path write(const std::string& name, std::string_view bytes) const {
    std::filesystem::remove(*this / name);
    mind::support::write_file(*this / name, bytes);
    return *this / name;
  }
  auto file_count() const { return std::distance(std::filesystem::directory_iterator(path()), {}); }
};

}  // namespace files

// Shared libraries, opened at run time.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace mind::support {

/// Copies share one handle. Failures throw DeviceError with the loader's reason.
class Library {
 public:
  /// A path, or a name for the loader to seek.
  static Library open(const std::string& name);
  /// Also lets libraries that are opened later use its symbols without naming it.
  static Library open_globally(const std::string& name);
  /// From the contents of a shared object. Keeps no file and no descriptor.
  static Library load(std::string_view image);

  template <class Function>
  Function* function(const std::string& name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  explicit Library(void* handle);
  void* symbol(const std::string& name) const;

  std::shared_ptr<void> handle_;
};

/// The absolute path of the program or library that holds this address; empty if unknown.
std::filesystem::path file_of_code(const void* address);

}  // namespace mind::support

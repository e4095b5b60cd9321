// Saving all that a training run consists of, so that a resumed run equals an unbroken one, bit for bit.
#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mind/data_loader.h"
#include "mind/model.h"

namespace mind::nn {

/// Refers to the parts of a run, which must outlive it. The current runtime's random state is always one of them.
///
///   const nn::Checkpoint checkpoint{{"model", model}, {"optimizer", optimizer}, {"loader", loader}, {"step", step}};
class Checkpoint {
 public:
  class Part {
   public:
    /// A model, an optimiser or a tensor.
    template <class Model>
      requires(!std::is_arithmetic_v<Model> && !std::is_same_v<Model, DataLoader>)
    Part(std::string name, const Model& model)
        : name_(std::move(name)), tensors_([&model] { return state_dict(model); }) {}
    template <class Model>
    Part(std::string name, const Model&& temporary) = delete;
    Part(std::string name, DataLoader& loader) : name_(std::move(name)), loader_(&loader) {}
    template <detail::Number T>
      requires(!std::is_const_v<T>)
    Part(std::string name, T& number) : name_(std::move(name)), number_(&number), dtype_(dtype_of<T>) {}

   private:
    friend class Checkpoint;
    std::string name_;
    std::function<StateDict()> tensors_;
    DataLoader* loader_ = nullptr;
    void* number_ = nullptr;
    DType dtype_ = {};
  };

  Checkpoint(std::initializer_list<Part> parts) : Checkpoint(std::vector<Part>(parts)) {}
  explicit Checkpoint(std::vector<Part> parts);
  /// With one more part.
  [[nodiscard]] Checkpoint with(Part part) const;

  /// One safetensors file, which replaces an older one atomically.
  void save(const std::filesystem::path& path) const;
  /// Parts of the file that are not listed here are skipped. Throws FormatError unless it is a checkpoint that has each
  /// of these parts, whole. If it throws, nothing has changed.
  void load(const std::filesystem::path& path) const;

 private:
  StateDict tensors() const;
  std::vector<Part> parts_;
};

}  // namespace mind::nn

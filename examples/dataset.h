// Labelled images on the device, and batches of indices into them.
#pragma once

#include <mind/data_loader.h>

#include <filesystem>
#include <random>
#include <string>
#include <vector>

using Indices = std::vector<int32_t>;

struct Dataset {
  mind::Tensor images;  ///< u8 [count, 1, 28, 28]
  mind::Tensor labels;  ///< i64 [count], from 0 to 9

  /// Of every example, in order.
  Indices indices() const;
};

/// `part` is `train` or `t10k`.
Dataset load_dataset(const std::filesystem::path& folder, const std::string& part);

/// Unlike std::shuffle, gives the same order with every standard library.
Indices shuffled(Indices indices, std::mt19937_64& generator);

/// A shard's part of each batch. The last batch may be shorter, and is left out if a shard would get nothing of it.
std::vector<mind::Tensor> split(const Indices& indices, size_t batch_size, mind::nn::Shard shard = {});

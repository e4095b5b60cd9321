// From an image file to a classifier's input.
#pragma once

#include <mind/tensor.h>

#include <filesystem>

#include "files.h"

/// A JPEG or PNG, as u8 [3, height, width] on the CPU.
mind::Tensor load_image(const std::filesystem::path& path);

/// Resizes, crops the centre and normalises, as timm does with the `pretrained_cfg` of its config.json. The result is
/// on the default device.
mind::Tensor preprocess(const mind::Tensor& image, const Config& settings);

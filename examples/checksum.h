// Tells whether two runs ended on the same bits.
#pragma once

#include <mind/tensor.h>

#include <string>
#include <vector>

/// The 64-bit FNV-1a hash of the bytes of f32 tensors, in hexadecimal.
std::string checksum(const std::vector<mind::Tensor>& tensors);

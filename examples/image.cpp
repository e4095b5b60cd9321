#include "image.h"

#include <mind/mind.h>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_FAILURE_USERMSG
#define STBI_MAX_DIMENSIONS 16384
#include <stb/stb_image.h>
#ifdef HAVE_TURBOJPEG
#include <turbojpeg.h>
#endif

#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>

using namespace mind;

namespace {

using Filter = Tensor (*)(const Tensor& distance);

Tensor triangle(const Tensor& d) { return relu(1 - d); }

/// Catmull-Rom.
Tensor cubic(const Tensor& d) {
  return where(d < 1, (1.5 * d - 2.5) * d * d + 1, where(d < 2, ((2.5 - 0.5 * d) * d - 4) * d + 2, 0));
}

/// Resizes the last axis to `size` and keeps `kept` from its middle, as one product. As in Pillow, the filter widens
/// when it shrinks, so that every pixel counts, the weights have 22 bits, and the result is rounded to bytes.
Tensor resample(const Tensor& pixels, int64_t size, int64_t kept, Filter filter) {
  const double scale = static_cast<double>(pixels.size(-1).value()) / static_cast<double>(size);
  const double first = std::nearbyint(static_cast<double>(size - kept) / 2);
  const Tensor centres = (arange(kept, f64) + first + 0.5) * scale;
  const Tensor weights = filter(abs(arange(pixels.size(-1), f64).unsqueeze(1) + 0.5 - centres) / std::max(scale, 1.0));
  return clamp(floor(matmul(pixels, round(weights / sum(weights, 0) * 0x1p22) * 0x1p-22) + 0.5), 0, 255);
}

std::vector<Config> three(const Config& list) {
  if (list.items().size() != 3) list.refuse("but should be three numbers");
  return list.items();
}

Tensor per_channel(const Config& list) {
  const std::vector<Config> values = three(list);
  return tensor({values[0].number(), values[1].number(), values[2].number()}).reshape({3, 1, 1});
}

/// Decoders differ in their last bits, which can change a ranking, and this is Pillow's. Undefined if it refuses.
Tensor decode_with_turbojpeg([[maybe_unused]] const std::string& file) {
#ifdef HAVE_TURBOJPEG
  const std::shared_ptr<void> decoder(tjInitDecompress(), tjDestroy);
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  int width = 0, height = 0, sampling = 0, colours = 0;
  if (tjDecompressHeader3(decoder.get(), bytes, file.size(), &width, &height, &sampling, &colours) != 0) return {};
  if (std::max(width, height) > STBI_MAX_DIMENSIONS) return {};
  std::vector<uint8_t> pixels(size_t{3} * width * height);
  if (tjDecompress2(decoder.get(), bytes, file.size(), pixels.data(), width, 0, height, TJPF_RGB, 0) == 0) {
    return tensor(pixels, {height, width, 3});
  }
#endif
  return {};
}

}  // namespace

Tensor load_image(const std::filesystem::path& path) {
  const std::string file = read_file(path);
  if (const Tensor pixels = decode_with_turbojpeg(file); pixels.defined()) return pixels.to("cpu").permute({2, 0, 1});
  int width = 0, height = 0;
  const std::shared_ptr<stbi_uc> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(file.data()),
                            static_cast<int>(std::min<size_t>(file.size(), INT_MAX)), &width, &height, nullptr, 3),
      stbi_image_free);
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    throw FormatError(path.string() + " is no JPEG or PNG that can be read: " + (reason ? reason : "it is damaged"));
  }
  return from_blob(pixels.get(), {height, width, 3}, {.owner = pixels}).permute({2, 0, 1});
}

Tensor preprocess(const Tensor& image, const Config& settings) {
  settings["crop_mode"].require(R"("center")");
  const bool bilinear = settings["interpolation"].text("bicubic") == "bilinear";
  if (!bilinear) settings["interpolation"].require(R"("bicubic")");
  const std::vector<Config> input_size = three(settings["input_size"]);
  const int64_t side = input_size[1].integer(1, 4096);
  input_size[2].require(std::to_string(side));
  const double share = settings["crop_pct"].number(0.875);
  if (share < 0.1 || share > 1) settings["crop_pct"].refuse("but should be 0.1 to 1");

  const Device device = zeros({}).device();
  const Runtime on_the_host({.device = "cpu"});  // not every GPU has f64
  // The shorter side becomes `size`, of which the crop is that share.
  const auto size = static_cast<int64_t>(static_cast<double>(side) / share);
  const int64_t shorter = std::min(image.size(1).value(), image.size(2).value());
  Tensor x = image.cast(f64);
  for (int pass = 0; pass < 2; ++pass) {
    x = resample(x, size * x.size(2).value() / shorter, side, bilinear ? triangle : cubic).transpose(1, 2);
  }
  return ((x.cast(f32) / 255 - per_channel(settings["mean"])) / per_channel(settings["std"])).to(device);
}

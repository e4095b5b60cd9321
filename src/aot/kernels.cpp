#include "aot/kernels.h"

#include <algorithm>
#include <set>

#include "codegen/render/render.h"
#include "device/cpu/c_backend.h"
#include "support/format.h"

namespace mind::aot {
namespace {

using codegen::Generated;
using support::join;
using support::text;

constexpr std::string_view c_entry = "void {}(const void* slots, int core_id, int core_count, void* scratch);\n";

std::string plan_of(const Listing& listing, const std::string& kernels, const Naming& naming) {
  return text(
      "\nstatic const Kernel kernels[] = {{\n{}    {{0}}}};\n\n"
      "const Plan {}_plan = {{kernels, steps, {{{}}}, arguments, conditions, find_extents, is_supported}};\n",
      kernels, naming.name(), join(listing.phases));
}

std::string test_of_support(const std::string& condition) {
  return text("\nstatic int is_supported(void) {{ return {}; }}\n", condition);
}

/// Its function and its entry get names that no other kernel has.
std::string add_users_kernel(const Generated& code, size_t number, const Naming& naming, Files& files) {
  const std::string entry = text("{}_kernel{}", naming.name(), number + 1),
                    own = code.name.substr(code.name.find('_') + 1);
  files[entry + ".c"] =
      text("#define {} {}\n#define {} {}_{}\n{}{}", code.name, entry, own, entry, own, codegen::c_header, code.text);
  return entry;
}

/// The source asks for its instructions by itself, so it needs no flags, and the code that checks for them has none.
std::string for_a_cpu(const Listing& listing, const std::vector<std::string>& features, const Naming& naming,
                      Files& files) {
  std::string functions, kernels;
  std::set<std::string> defined;
  for (size_t number = 0; number < listing.kernels.size(); ++number) {
    const auto& [code, is_users] = listing.kernels[number];
    const std::string entry = is_users ? add_users_kernel(*code, number, naming, files) : code->name;
    kernels += text("    {{.entry = {}}},\n", entry);
    if (!defined.insert(entry).second) continue;
    functions += text("\n{}{}", is_users ? "" : "static ", text(c_entry, entry));
    if (is_users) continue;
    const std::string body = code->text.substr(code->text.find(codegen::c_header) + codegen::c_header.size());
    functions += device::cpu::with_private_names(body, text("_of_{}", number));
  }
  if (features.empty() || functions.empty())
    return listing.tables + test_of_support("1") + functions + plan_of(listing, kernels, naming);

  const auto test = [](const std::string& feature) { return text("__builtin_cpu_supports(\"{}\")", feature); };
  const auto macro = [](const std::string& feature) {
    return text("#ifndef __{0}__\n#define __{0}__ 1\n#endif\n", uppercase(feature));
  };
  return listing.tables +
         naming.fill_template("x86.c.in", {{"TESTS", join(features, " &&\n         ", test)},
                                           {"FEATURES", join(features, ",")},
                                           {"MACROS", macro("avx") + join(features, "", macro)},
                                           {"KERNELS", functions}}) +
         plan_of(listing, kernels, naming);
}

std::string image_of(const Generated& code, size_t number, const Platform& platform, const Naming& naming,
                     Files& files) {
  if (platform.kind == Platform::hip) {
    const std::string stem = text("{}_kernel{}", naming.name(), number + 1);
    files[stem + ".hip"] = code.text;
    return text("\nstatic _Alignas(8) const unsigned char image{}[] = {{\n#include \"{}.inc\"\n}};\n", number, stem);
  }
  std::string image = text("\nstatic const char image{}[] =\n    \"", number);
  for (const char c : code.text)
    image += c == '\n' ? "\\n\"\n    \"" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return image + "\";\n";
}

std::string for_a_gpu(const Listing& listing, const Platform& platform, const Naming& naming, Files& files) {
  const auto box = [](const uop::TileBox& tile) {
    return text("{{{}, {}, {{{}}}}}", tile.element_bytes, tile.extents.size(), join(tile.extents));
  };
  std::string images, kernels;
  for (size_t number = 0; number < listing.kernels.size(); ++number) {
    const Generated& code = *listing.kernels[number].code;
    const auto buffers = std::ranges::count(code.parameters, uop::Op::Buffer, &uop::UOp::op);
    images += image_of(code, number, platform, naming, files);
    kernels += text("    {{NULL, \"{}\", image{}, {}, {}, {}, {}, {}}},\n", code.name, number, join(code.workgroup),
                    code.shared_bytes, buffers, code.tile_maps.size(),
                    code.tile_maps.empty() ? "NULL" : text("(const Box[]){{{}}}", join(code.tile_maps, ", ", box)));
  }
  return listing.tables + test_of_support("1") + images + plan_of(listing, kernels, naming);
}

}  // namespace

std::string plan_source(const std::vector<Listing>& listings, const Platform& platform, const Naming& naming,
                        Files& files) {
  if (platform.kind != Platform::cpu) return for_a_gpu(listings[0], platform, naming, files);
  return naming.fill_template("cpu_plan.c.in",
                              {{"HEADER", std::string(codegen::c_header)},
                               {"WITH_VECTORS", for_a_cpu(listings[0], platform.features, naming, files)},
                               {"WITHOUT_VECTORS", for_a_cpu(listings[1], {}, naming, files)}});
}

}  // namespace mind::aot

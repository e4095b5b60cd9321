#include <array>
#include <memory>
#include <optional>

#include "support/file.h"
#include "support/format.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

struct Leaf {
  Tensor weight = param(ones({2})), count = zeros({}, i64), absent = {};
  MIND_MEMBERS(weight, count, absent);
};

struct Tied {
  Leaf first, second;
  Tied() { second.weight = first.weight; }
  MIND_MEMBERS(first, second);
};

std::string names(const std::vector<nn::NamedTensor>& tensors) {
  return support::join(tensors, " ", [](const nn::NamedTensor& named) { return named.name; });
}

}  // namespace

TEST_CASE("model: members of every kind are named as in PyTorch") {
  struct Renamed {
    Leaf inner, spliced;
    void visit(nn::Visitor& visitor) const {
      visitor("ln_f", inner);
      visitor("", spliced);
    }
  };
  struct Whole {
    std::vector<Leaf> layers = std::vector<Leaf>(2);
    std::array<Tensor, 2> pair = {Tensor(), param(zeros({1}))};
    std::optional<Leaf> some = Leaf(), none = {};
    std::unique_ptr<Leaf> owned = std::make_unique<Leaf>();
    std::shared_ptr<Leaf> null = {};
    std::map<std::string, Leaf> heads = {{"left", Leaf()}};
    Renamed renamed = {};
    MIND_MEMBERS(layers, pair, some, none, owned, null, heads, renamed);
  };
  CHECK(names(nn::named_parameters(Whole())) ==
        "layers.0.weight layers.1.weight pair.1 some.weight owned.weight heads.left.weight renamed.ln_f.weight "
        "renamed.weight");
  CHECK(names(nn::named_buffers(Renamed())) == "ln_f.count count");

  struct Clash {
    Leaf leaf;
    void visit(nn::Visitor& visitor) const { visitor.members("a, a", leaf, leaf); }
  };
  CHECK_FAILS(nn::parameters(Clash()), Error, "two tensors as 'a.weight'");
}

TEST_CASE("model: a tied weight is one parameter with two names, and stays tied") {
  const Tied model;
  CHECK(names(nn::named_parameters(model)) == "first.weight");
  nn::StateDict state = nn::state_dict(Tied());
  CHECK(state.size() == 4);
  state.erase("first.weight");
  state["second.weight"] = tensor({3., 4.});
  nn::load_state_dict(model, state);
  nn::to(model, f16);
  model.first.weight.assign(model.first.weight * 2);
  CHECK(values(model.second.weight) == exactly({6, 8}));
  CHECK(values(state["second.weight"]) == exactly({3, 4}));
  CHECK(model.second.weight.dtype() == f16);
  CHECK(model.second.count.dtype() == i64);
}

TEST_CASE("model: loading reports all that is missing, extra and misshapen, and changes nothing") {
  const std::vector<Leaf> model(3);
  const nn::StateDict state{{"0.weight", tensor({5., 6.})}, {"0.count", zeros({1})}, {"1.weight", zeros({2, 1})},
                            {"1.count", tensor(7)},         {"extra", zeros({})},    {"more", zeros({})}};
  CHECK_THROWS_WITH_AS(nn::load_state_dict(model, state),
                       "load_state_dict: the tensors don't fit the model\n"
                       "  2 missing: 2.weight, 2.count\n"
                       "  2 unexpected: extra, more\n"
                       "  2 misshapen: 0.count is [1], but [] in the model; 1.weight is [2, 1], but [2] in the model",
                       FormatError);
  CHECK(values(model[0].weight) == exactly({1, 1}));

  const auto [missing, unexpected, mismatched] = nn::load_state_dict(model, state, {.strict = false});
  CHECK(support::join(missing) == "2.weight, 2.count");
  CHECK(support::join(unexpected) == "extra, more");
  CHECK(support::join(mismatched) == "0.count, 1.weight");
  CHECK(values(model[0].weight) == exactly({5, 6}));
  CHECK(values(model[1].weight) == exactly({1, 1}));
  CHECK(model[1].count.item<int>() == 7);

  const nn::StateDict integers{{"0.weight", zeros({2})}, {"1.weight", zeros({2}, i8)}};
  CHECK_FAILS(nn::load_state_dict(model, integers, {.strict = false, .keep_dtype = true}), DTypeError, "not i8");
  CHECK(values(model[0].weight) == exactly({5, 6}));
}

TEST_CASE("model: loading converts dtypes or keeps them, and a traced function follows") {
  const Leaf model;
  const auto doubled = jit([&] { return model.weight * 2; });
  CHECK(values(doubled()) == exactly({2, 2}));
  const nn::StateDict state{{"weight", tensor({1.5, 2.5}).cast(bf16)}, {"count", tensor(1)}};
  nn::load_state_dict(model, state);
  CHECK(doubled().dtype() == f32);
  CHECK(values(doubled()) == exactly({3, 5}));
  nn::load_state_dict(model, state, {.keep_dtype = true});
  CHECK(doubled().dtype() == bf16);
  CHECK(values(doubled()) == exactly({3, 5}));
  CHECK(requires_grad(model.weight));
  CHECK(!is_param(model.count));
  CHECK_FAILS(nn::to(model, i32), DTypeError, "not to i32");
  CHECK_FAILS(jit([&] { nn::to(model, f64); })(), TraceError, "outside jit");
}

TEST_CASE("model: a model that was loaded from another trains apart from it") {
  const Leaf source, copy;
  source.weight.realize();
  nn::load_state_dict(copy, nn::state_dict(source));
  const auto bump = jit([](const Tensor& x) { x.assign(x + 1); });
  bump(source.weight), bump(copy.weight), bump(copy.weight);
  CHECK(values(source.weight) == exactly({2, 2}));
  CHECK(values(copy.weight) == exactly({3, 3}));
}

TEST_CASE("model: loading leaves no tie to memory that the caller may change") {
  std::array memory{1.F, 2.F};
  const std::vector model{param(zeros({2})), param(zeros({2}, f16)), param(zeros({2}))};
  const Tensor wrapped = from_blob(memory.data(), {2}), reversed = from_blob(&memory[1], {2}, {.strides = {-1}});
  nn::load_state_dict(model, {{"0", wrapped}, {"1", wrapped}, {"2", reversed}});
  memory = {};
  CHECK(values(concat(model)) == exactly({1, 2, 1, 2, 2, 1}));
}

TEST_CASE("model: loading a mapped file neither initialises nor copies") {
  const support::TemporaryDirectory folder;
  const Runtime runtime({.device = "cpu"});
  const Shape shape{256, 256};
  save_safetensors(folder.path() / "w.safetensors", {{"0", tensor(std::vector(1 << 16, 3.F), shape)}});

  const Runtime fresh({.device = "cpu"});
  const std::vector model{param(randn(shape))};
  const nn::StateDict file = load_safetensors(folder.path() / "w.safetensors");
  nn::load_state_dict(model, file);
  synchronize();
  CHECK(data_ptr(model[0]) == data_ptr(file.at("0")));
  CHECK(fresh.stats().kernels_launched == 0);
  CHECK(fresh.stats().peak_bytes == 0);

  const std::vector narrow{param(randn(shape))};
  nn::to(narrow, bf16);
  nn::load_state_dict(narrow, file);
  CHECK(values(narrow[0]).all.back() == 3);
  CHECK(fresh.stats().kernels_launched == 1);

  jit([&] { model[0].assign(model[0] + 1); })();
  CHECK(values(model[0]).all.back() == 4);
  CHECK(values(file.at("0")).all.back() == 3);
}

TEST_CASE("model: moving to a device keeps values, ties and what is frozen") {
  const Device target = zeros({}).device();
  std::optional<Tied> model;
  {
    const Runtime host({.device = "cpu"});
    model.emplace();
    model->first.count.assign(tensor(std::vector<int64_t>{5}, {}));
  }
  nn::freeze(model);
  nn::to(model, target);
  for (const auto& [name, tensor] : nn::state_dict(model)) CHECK(tensor.device() == target);
  CHECK(values(model->second.weight + model->first.count) == exactly({6, 6}));
  CHECK(!requires_grad(model->second.weight));
  nn::unfreeze(model->first);
  CHECK(requires_grad(model->second.weight));
}

// The loader, checkpoints, and whole runs.
#include <algorithm>
#include <thread>

#include "fixtures/fixtures.h"
#include "support/file.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

struct SignumOptions {
  double lr = 1e-3, momentum = 0.9;
};

struct Signum : optim::Rule<SignumOptions> {
  using Rule::Rule;
  State mean = add_state("mean");
  Tensor update(const optim::Update& u, const SignumOptions& options) const override {
    mean[u.position].assign(lerp(u.gradient, mean[u.position], options.momentum));
    return u.value - u.lr * sign(mean[u.position]) / u.step.cast(f32);
  }
};

/// Two optimisers, dropout, batch norm, accumulation and a schedule, under jit. An epoch has three batches.
struct Run {
  nn::Sequential body{nn::Linear(3, 4), nn::BatchNorm(4), relu, nn::Dropout(0.25)};
  nn::Linear head{4, 2};
  optim::AdamW adam{
      nn::parameters(body), {.lr = 0.1}, {.accumulation_steps = 3, .schedule = optim::linear_lr(1, 0, 9)}};
  Signum signum{nn::parameters(head), {.lr = 0.05}, {.accumulation_steps = 2}};
  nn::DataLoader loader{{sample_f32({13, 3}, 1), sample_f32({13, 2}, 2)},
                        {.batch_size = 4, .shuffle = true, .seed = 5, .drop_last = true}};
  int calls = 0;
  double total = 0;
  nn::Checkpoint checkpoint{{"body", body},     {"head", head},   {"adam", adam},  {"signum", signum},
                            {"loader", loader}, {"calls", calls}, {"total", total}};
  std::function<Tensor(Tensor, Tensor)> step = jit([this](Tensor x, Tensor y) {
    Tensor loss = mean(square(head(body(x)) - y));
    const std::vector<Tensor> of_head = signum.gradients(loss);
    adam.step(loss);
    signum.step(of_head);
    return loss;
  });
  MIND_MEMBERS(body, head, adam, signum);

  void until(int last_call) {
    while (calls < last_call) {
      for (const auto& batch : loader) {
        total += step(batch[0], batch[1]).item<double>() / 3;
        if (++calls == last_call) return;
      }
    }
  }

  std::map<std::string, std::vector<std::byte>> bits() const {
    std::map<std::string, std::vector<std::byte>> all;
    for (const auto& [name, value] : nn::state_dict(*this)) all[name] = to_bytes(value);
    return all;
  }
};

struct Squares {
  int64_t count;
  int64_t size() const { return count; }
  static std::vector<Tensor> get(int64_t index) {
    return {tensor(index), tensor(std::vector(index == 7 ? 3 : 2, static_cast<float>(index * index)), {-1})};
  }
};

std::vector<int64_t> epoch_of(nn::DataLoader& loader) {
  std::vector<int64_t> seen;
  for (const auto& batch : loader) std::ranges::copy(batch[0].to_vector<int64_t>(), std::back_inserter(seen));
  return seen;
}

}  // namespace

TEST_CASE("loader: the order depends on the seed and the epoch alone") {
  const nn::DataLoaderOptions options{.batch_size = 3, .shuffle = true, .seed = 1};
  nn::DataLoader loader({arange(7)}, options), own(Squares{7}, options);
  // Checkpoints rely on these. They come from a separate implementation of the algorithm in the manual.
  for (const std::vector<int64_t>& expected : {std::vector<int64_t>{5, 2, 0, 6, 3, 4, 1}, {0, 4, 5, 2, 1, 3, 6}}) {
    CHECK(epoch_of(loader) == expected);
    CHECK(epoch_of(own) == expected);
  }
  CHECK(loader.epoch() == 2);
  CHECK(loader.size() == 3);
  loader.set_state({.seed = 2});
  CHECK(epoch_of(loader) == std::vector<int64_t>{2, 6, 5, 4, 0, 3, 1});
}

TEST_CASE("loader: batches, drop_last, and a loop that is left early") {
  nn::DataLoader loader(Squares{5}, {.batch_size = 2, .drop_last = true, .device = "cpu"});
  CHECK(loader.size() == 2);
  const nn::DataLoader::Batch first = *loader.begin();
  CHECK(first[1].shape() == Shape{2, 2});
  CHECK(first[1].device() == Device("cpu"));
  CHECK(values(first[1]) == exactly({0, 0, 1, 1}));
  CHECK(epoch_of(loader) == std::vector<int64_t>{2, 3});
  for (const double start : {0, 2, 0}) CHECK(values(loader.next()[0]) == exactly({start, start + 1}));
  CHECK(loader.state() == nn::DataLoader::State{.epoch = 2, .position = 2});

  nn::DataLoader empty({zeros({0, 2})});
  CHECK(epoch_of(empty).empty());
  CHECK_FAILS(empty.next(), Error, "no batch");
}

TEST_CASE("loader: later batches compile nothing") {
  const support::TemporaryDirectory cache;
  const Runtime runtime({.cache_dir = cache.path().string()});
  nn::DataLoader loader({arange(40), sample_f32({40, 3}, 1)}, {.batch_size = 4, .shuffle = true});
  for (int i = 0; i < 2; ++i) loader.next();
  const uint64_t compiled = runtime.stats().kernels_compiled;
  for (int i = 0; i < 2; ++i) epoch_of(loader);
  nn::DataLoader own(Squares{6}, {.batch_size = 4});
  epoch_of(own);
  CHECK(runtime.stats().kernels_compiled == compiled);
}

TEST_CASE("loader: prefetching changes no batch and no state") {
  const auto make = [](bool prefetch) {
    return nn::DataLoader(Squares{7}, {.batch_size = 3, .shuffle = true, .seed = 1, .prefetch = prefetch});
  };
  nn::DataLoader plain = make(false), ahead = make(true);
  for (int turn = 0; turn < 12; ++turn) {
    if (turn == 7) {
      for (nn::DataLoader* loader : {&plain, &ahead}) loader->set_state({.seed = 4, .epoch = 9, .position = 2});
    }
    CHECK(values(ahead.next()[1]) == values(plain.next()[1]));
    CHECK(ahead.state() == plain.state());
  }
  for (int epoch = 0; epoch < 2; ++epoch) CHECK(epoch_of(ahead) == epoch_of(plain));
}

TEST_CASE("loader: another thread fetches the later batches, once each, unless they draw random numbers or fail") {
  struct Source {
    std::function<Tensor(int64_t)> example;
    int64_t size() const { return 4; }
    std::vector<Tensor> get(int64_t index) const { return {example(index)}; }
  };
  const auto all = [](Source source, bool prefetch) {
    manual_seed(3);
    nn::DataLoader loader(std::move(source), {.prefetch = prefetch});
    std::vector<double> seen;
    for (int i = 0; i < 4; ++i) seen.insert(seen.end(), {loader.next()[0].item<double>(), rand({}).item<double>()});
    return seen;
  };
  std::vector<bool> is_elsewhere;
  const auto note_thread = [&, caller = std::this_thread::get_id()](int64_t index) {
    is_elsewhere.push_back(std::this_thread::get_id() != caller);
    return tensor({index});
  };
  all({note_thread}, true);
  CHECK(is_elsewhere == std::vector{false, true, true, true, true});

  const Source noisy{[](int64_t index) { return index < 2 ? zeros({}) : rand({}); }};
  CHECK(all(noisy, true) == all(noisy, false));

  nn::DataLoader broken(Source{[](int64_t index) { return index == 1 ? throw Error("unreadable") : zeros({}); }},
                        {.prefetch = true});
  broken.next();
  CHECK_FAILS(broken.next(), Error, "unreadable");
  CHECK(broken.state().position == 1);
}

TEST_CASE("loader: a prefetched batch gives way to a change of its source") {
  const Tensor data = tensor({1.0F, 2.0F, 3.0F}).to("cpu");
  std::vector<float> lent{1, 2, 3};
  const nn::DataLoaderOptions options{.device = zeros({}).device(), .prefetch = true};
  nn::DataLoader assigned({data}, options), written({from_blob(lent.data(), {3})}, options);
  for (nn::DataLoader* loader : {&assigned, &written}) CHECK(values(loader->next()[0]) == exactly({1}));
  data.assign(data * 10);
  lent[1] = 20;
  for (nn::DataLoader* loader : {&assigned, &written}) CHECK(values(loader->next()[0]) == exactly({20}));
  CHECK(values(assigned.next()[0]) == exactly({30}));
}

TEST_CASE("loader: mistakes are reported") {
  CHECK_FAILS(nn::DataLoader({zeros({3, 2}), zeros({4})}), ShapeError, "[3, 2], [4]");
  CHECK_FAILS(nn::DataLoader({zeros({})}), ShapeError, "first axis");
  CHECK_FAILS(nn::DataLoader({zeros({3})}, {.batch_size = 0}), ShapeError, "batch_size");
  nn::DataLoader ragged(Squares{8}, {.batch_size = 8});
  CHECK_FAILS(ragged.next(), ShapeError, "example 7 is i64[], f32[3], but example 0 is i64[], f32[2]");
  CHECK(ragged.state().position == 0);
  CHECK_FAILS(ragged.set_state({.position = 9}), IndexError, "no position 9");
  CHECK_FAILS(jit([&] { return ragged.next(); })(), TraceError, "outside jit");
}

TEST_CASE("checkpoint: a resumed run equals an unbroken one") {
  const support::TemporaryDirectory folder;
  const std::filesystem::path path = folder.path() / "run.safetensors";
  manual_seed(1);
  Run unbroken;
  unbroken.until(11);

  for (const int stop : {0, 5, 6}) {  // 5 is in the middle of an epoch and of both accumulations, and 6 ends all three
    CAPTURE(stop);
    manual_seed(1);
    Run broken;
    broken.until(stop);
    broken.checkpoint.save(path);
    manual_seed(2);
    Run resumed;
    if (stop == 6) resumed.until(1);  // so that it loads under a trace that exists
    resumed.checkpoint.load(path);
    resumed.until(8);
    resumed.checkpoint.save(path);  // over the file that it has mapped
    resumed.until(11);
    CHECK(resumed.bits() == unbroken.bits());
    CHECK(resumed.total == unbroken.total);
    CHECK(resumed.loader.state() == unbroken.loader.state());
    CHECK(broken.bits() != unbroken.bits());
  }
  CHECK(unbroken.adam.steps().item<int>() == 3);
}

TEST_CASE("checkpoint: one of version 1 still opens") {
  Run run;
  run.checkpoint.load(fixtures::folder() / "checkpoint_v1.safetensors");
  CHECK(run.calls == 5);
  CHECK(run.loader.state() == nn::DataLoader::State{.seed = 5, .epoch = 1, .position = 8});
  CHECK(get_rng_state() == RandomState{.seed = 1, .draws = 9});
  CHECK(run.adam.lr().item<double>() == doctest::Approx(0.1 * 8 / 9));
  run.until(11);
  manual_seed(1);
  Run unbroken;
  unbroken.until(11);
  CHECK(values(run.head(ones({4}))) == near(values(unbroken.head(ones({4}))).all, 1e-3));
  CHECK(run.total == doctest::Approx(unbroken.total).epsilon(1e-3));
}

TEST_CASE("checkpoint: a wrong file is refused, and changes nothing") {
  const support::TemporaryDirectory folder;
  const std::filesystem::path good = fixtures::folder() / "checkpoint_v1.safetensors", bad = folder.path() / "bad";
  Run run;
  const auto before = run.bits();
  const RandomState random = get_rng_state();
  const auto refuses = [&](const std::string& key, const char* value, const char* reason) {
    auto tensors = load_safetensors(good);
    auto metadata = load_safetensors_metadata(good);
    REQUIRE(tensors.erase(key) + metadata.erase(key) == 1);
    if (value != nullptr) metadata[key] = value;
    save_safetensors(bad, tensors, {.metadata = metadata});
    CHECK_FAILS(run.checkpoint.load(bad), FormatError, reason);
    CHECK_FAILS(run.checkpoint.load(bad), FormatError, bad.c_str());
  };
  refuses("format", "pt", "no checkpoint");
  refuses("version", "2", "version 2");
  refuses("random.draws", "-1", "no u64");
  refuses("part.calls.value", "3000000000", "no i32");
  refuses("part.total.value", nullptr, "no 'part.total.value'");
  refuses("part.loader.examples", "14", "had 14 examples");
  refuses("part.loader.position", "14", "position 14");
  refuses("signum.state.mean.1", nullptr, "1 missing: signum.state.mean.1");
  support::write_file(bad, support::read_file(good)->substr(0, 100));
  CHECK_THROWS_AS(run.checkpoint.load(bad), FormatError);
  CHECK(run.bits() == before);
  CHECK(get_rng_state() == random);
  CHECK(run.calls == 0);
  CHECK(run.loader.state().position == 0);

  nn::Checkpoint{{"head", run.head}}.load(good);
  CHECK(values(run.head.bias) == values(load_safetensors(good).at("head.bias")));
  CHECK_FAILS((nn::Checkpoint{{"a", run.head}, {"a", run.calls}}), Error, "name of its own");
}

TEST_CASE("checkpoint: numbers of every type come back exactly") {
  const support::TemporaryDirectory folder;
  std::tuple numbers{true, int8_t{-128}, ~uint64_t{0}, 0.1F, 5e-324, -inf};
  const auto saved = numbers;
  auto& [a, b, c, d, e, f] = numbers;
  const nn::Checkpoint checkpoint{{"a", a}, {"b", b}, {"c", c}, {"d", d}, {"e", e}, {"f", f}};
  checkpoint.save(folder.path() / "numbers");
  numbers = {};
  checkpoint.load(folder.path() / "numbers");
  CHECK(numbers == saved);
}

TEST_CASE("training: bf16 mixed precision converges under jit, with f32 weights") {
  manual_seed(0);
  const nn::Sequential model{nn::Linear(4, 16), relu, nn::Linear(16, 2)};
  const Tensor x = sample_f32({32, 4}, 1), labels = (x.select(1, 0) * x.select(1, 1) > 0).cast(i64).realize();
  optim::Adam optimizer(nn::parameters(model), {.lr = 0.05});
  const auto step = jit([&] {
    const Autocast mixed;
    const Tensor logits = model(x);
    CHECK(logits.dtype() == bf16);
    Tensor loss = cross_entropy(logits, labels);
    optimizer.step(loss);
    return loss;
  });
  CHECK(step().item<double>() > 0.5);
  for (int i = 0; i < 100; ++i) step();
  CHECK(step().item<double>() < 0.02);
  const Tensor& weight = model.at<nn::Linear>(-1).weight;
  CHECK(weight.dtype() == f32);
  CHECK(values(weight) != values(weight.cast(bf16)));
}

TEST_CASE("training: a frozen parameter and its state stand still, under jit too") {
  const Runtime runtime(interpreter());
  const Tensor a = param(ones({1})), b = param(ones({1}));
  optim::SGD optimizer({{{a}, {.lr = 1, .momentum = 0.5}}, {{b}, {.lr = 2, .momentum = 0.5}}});
  const auto step = jit([&] { optimizer.step(a + b); });
  step();
  nn::freeze(b);
  step();
  optimizer.step({Tensor(), ones({1})});
  CHECK(values(concat({a, b})) == exactly({-1.5, -1}));
  nn::unfreeze(b);
  optimizer.set_lr(0, 0);
  step();
  CHECK(values(concat({a, b})) == exactly({-1.5, -4}));
}

TEST_CASE("training: accumulation gives the same bits with and without jit") {
  const Runtime runtime(interpreter());
  std::vector<Values> ends;
  for (const bool traced : {false, true}) {
    const Tensor w = param(tensor({1., -2.})), scalar = param(tensor(3.).cast(bf16));
    Signum signum({scalar}, {.lr = 0.5}, {.accumulation_steps = 2});
    optim::Adam adam({w}, {.lr = 0.1}, {.accumulation_steps = 3, .clip_grad_norm = 1, .schedule = optim::cosine_lr(2)});
    std::function<void()> step = [&] { adam.step(sum(w * w * w)), signum.step(scalar * scalar); };
    if (traced) step = jit(step);
    step();
    CHECK(values(w) == exactly({1, -2}));
    for (int i = 0; i < 4; ++i) step();
    CHECK(values(scalar) == exactly({3 - 0.5 - 0.25}));
    for (int i = 0; i < 7; ++i) step();
    CHECK(adam.lr().item<double>() == 0);
    ends.push_back(values(w));
  }
  CHECK(ends[0] == near({0.85, -2.15}, 1e-2));
  CHECK(ends[1] == ends[0]);
}

TEST_CASE("training: wrong options are refused") {
  const Tensor w = param(ones({2}));
  CHECK_FAILS(optim::SGD({w}, {.momentum = 0.9, .dampening = 0.1, .nesterov = true}), Error, "nesterov");
  CHECK_FAILS(optim::Adam({w}, {.beta2 = 1}), Error, "beta2");
  CHECK_FAILS(optim::Adam({{{w}, {.lr = 1}}, {{w}, {.lr = 2}}}), Error, "twice");
  CHECK_FAILS(optim::Adam({w}, {}, {.accumulation_steps = 0}), Error, "accumulation_steps");
  CHECK_FAILS(optim::Adam({w}, {}, {.clip_grad_norm = -1}), Error, "clip_grad_norm");
  CHECK_FAILS(optim::Adam({w}).set_lr(1, 1), IndexError, "no group 1");
  CHECK_FAILS(optim::Adam({w}, {}, {.schedule = [&](const Tensor&) { return -w; }}).lr(), ShapeError, "a scalar");
  CHECK_FAILS(optim::cosine_lr(0), Error, "at least 1");
}

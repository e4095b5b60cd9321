// Data-parallel training.
#include <csignal>

#include "dist/ranks.h"
#include "io/files.h"

namespace {

using namespace mind;
using namespace checks;

struct Perceptron {
  nn::Linear first{8, 300}, second{300, 300}, last{300, 3};
  MIND_MEMBERS(first, second, last);
  Tensor operator()(const Tensor& x, double dropped) const {
    return last(dropout(relu(second(relu(first(x)))), dropped));
  }
};

/// Twelve steps of twelve examples. Each rank leaves its weights in the folder.
TEST_CASE("rank: training" * doctest::skip()) {
  const Runtime runtime({.device = dist::local_device().name()});
  const std::filesystem::path folder = variable("MIND_TEST_FOLDER");
  const double dropped = variable("DROPOUT").empty() ? 0 : 0.25;
  manual_seed(dist::rank());
  const Perceptron model;
  dist::broadcast_state(model);
  optim::SGD optimizer(nn::parameters(model), {.lr = 0.1, .momentum = 0.9});
  nn::DataLoader loader({sample_f32({60, 8}, 1), arange(60) % 3},
                        {.batch_size = 12 / dist::world_size(), .shuffle = true, .shard = dist::shard()});
  const auto step = jit([&](const Tensor& x, const Tensor& labels) {
    optimizer.step(dist::average(optimizer.gradients(cross_entropy(model(x, dropped), labels))));
  });
  int done = 0;
  const nn::Checkpoint checkpoint{{"model", model}, {"optimizer", optimizer}, {"loader", loader}, {"done", done}};
  if (dist::resume(checkpoint, folder / "checkpoint")) std::cout << "resumed after " << done << '\n';
  while (done < 12) {
    const nn::DataLoader::Batch batch = loader.next();
    step(batch[0], batch[1]);
    if (++done % 4 == 0) dist::save_checkpoint(checkpoint, folder / "checkpoint");
    if (dist::rank() == 1 && std::to_string(done) == variable("DIES_AFTER")) (void)std::raise(SIGKILL);
  }
  save_safetensors(folder / std::to_string(dist::rank()), nn::state_dict(model));
  CHECK_THROWS_AS(dist::save_checkpoint(checkpoint, folder / "absent/checkpoint"), Error);
}

files::Named trained_by(Job& job, int ranks, const std::vector<std::string>& variables = {}) {
  REQUIRE_MESSAGE(job.run(ranks, "training", variables), job.output);
  const files::Named weights = load_safetensors(job.folder.path() / "0");
  for (int rank = 1; rank < ranks; ++rank)
    CHECK(files::identical(load_safetensors(job.folder.path() / std::to_string(rank)), weights));
  return weights;
}

TEST_CASE("dist: ranks that share each batch train as one process does") {
  if (!Job::is_possible()) return;
  Job alone, together;
  const files::Named expected = trained_by(alone, 1);
  for (const auto& [name, weight] : trained_by(together, 3))
    CHECK(values(weight) == near(values(expected.at(name)).all, 1e-5));
}

TEST_CASE("dist: a job whose rank is killed resumes, and ends as an unbroken one does") {
  if (!Job::is_possible()) return;
  Job unbroken, broken;
  CHECK(!broken.run(2, "training", {"DROPOUT=1", "DIES_AFTER=6"}));
  CHECK(files::identical(trained_by(broken, 2, {"DROPOUT=1"}), trained_by(unbroken, 2, {"DROPOUT=1"})));
  CHECK(contains(broken.output, "resumed after 4"));
}

TEST_CASE("rank: overlap" * doctest::skip()) {
  Runtime runtime({.profile = true});
  const Perceptron model;
  optim::SGD optimizer(nn::parameters(model));
  jit([&](const Tensor& x) { optimizer.step(dist::average(optimizer.gradients(sum(square(model(x, 0)))))); })(
      sample_f32({4, 8}, 1));
  std::string order;
  const ProfileReport report = runtime.profile_report();
  for (const ProfileReport::Event& event : report.events) {
    const std::string name = event.kernel < 0 ? "" : report.kernels[event.kernel].name;
    const char kind = name == "begin_collective" ? 'b' : name == "finish_collective" ? 'f' : '.';
    if (kind != '.' || !order.ends_with('.')) order += kind;
  }
  std::cout << "order " << order << '\n';
}

TEST_CASE_FIXTURE(Job,
                  "dist: the first bucket leaves before the backward pass ends, and none is waited for until then") {
  if (!is_possible() || is_chosen("cuda")) return;
  CHECK_MESSAGE((run(1, "overlap") && (contains(output, "order .b.bff.\n") || contains(output, "order .b.bf.f.\n"))),
                output);
}

TEST_CASE("dist: shards get each example of an epoch, in batches of one size") {
  const auto batches_of = [](int64_t index, bool drop_last) {
    nn::DataLoader loader({arange(10)}, {.batch_size = 2, .drop_last = drop_last, .shard = {index, 3}});
    std::vector<std::vector<int64_t>> batches;
    for (const auto& batch : loader) batches.push_back(batch[0].to_vector<int64_t>());
    CHECK(std::ssize(batches) == loader.size());
    return batches;
  };
  using Batches = std::vector<std::vector<int64_t>>;
  CHECK(batches_of(0, false) == Batches{{0, 1}, {6, 7}});
  CHECK(batches_of(1, false) == Batches{{2, 3}, {8, 9}});
  CHECK(batches_of(2, false) == Batches{{4, 5}, {0, 1}});
  CHECK(batches_of(2, true) == Batches{{4, 5}});
  CHECK_FAILS(batches_of(3, true), Error, "there is no shard 3 of 3");
}

}  // namespace

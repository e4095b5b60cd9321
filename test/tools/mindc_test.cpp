// The commands, with an ONNX model.
#include <fcntl.h>
#include <unistd.h>

#include "c/model.h"
#include "mind/mind_c.h"
#include "schema.pb.h"
#include "tools/shell.h"

namespace {

using namespace mind;
using namespace checks;

struct Shell : EmptyShell {
  Shell() {
    save_lookup_model(at("model.onnx"));
    save_npy(at("x.npy"), x);
    save_npy(at("ids.npy"), ids);
    save_safetensors(at("both.safetensors"), {{"x", x}, {"ids", ids}});
  }

  void save_changed_model(const std::string& name, const std::function<void(proto::Graph&)>& change) const {
    proto::Model model;
    REQUIRE(model.ParseFromString(files::contents(at("model.onnx"))));
    change(*model.mutable_graph());
    support::write_file(at(name), model.SerializeAsString());
  }

  const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}}), ids = tensor({2, 0});
  const Values rows = exactly({51, 62, 13, 24});
  const std::string run = "mindc run model.onnx --input both.safetensors ";
};

TEST_CASE_FIXTURE(Shell, "mindc run prints the outputs in the model's order, or saves them") {
  proto::Tensor message;
  message.set_data_type(7);  // int64
  message.add_dims(2);
  for (const int64_t id : ids.to_vector<int64_t>()) message.add_int64_data(id);
  support::write_file(at("ids.pb"), message.SerializeAsString());
  succeeds("mindc run --input x=x.npy model.onnx --input=ids=ids.pb --device cpu");
  CHECK(out == "total: f32[]\n" + printed(tensor(150.0)) + "\nrows: f32[2, 2]\n" +
                   printed(tensor({{51.0, 62.0}, {13.0, 24.0}})) + "\n");
  succeeds(run + "--output out.safetensors && " + run + "-o out.NPZ");
  CHECK(out.empty());
  CHECK(values(load_safetensors(at("out.safetensors")).at("rows")) == rows);
  CHECK(files::identical(load_npz(at("out.NPZ")), load_safetensors(at("out.safetensors"))));

  save_safetensors(at("weights.safetensors"), {{"table", ones({3, 2})}});
  save_changed_model("one.onnx", [](proto::Graph& graph) { graph.mutable_output()->DeleteSubrange(0, 1); });
  succeeds("mindc run one.onnx --input both.safetensors --weights weights.safetensors -o rows.npy");
  CHECK(values(load_npy(at("rows.npy"))) == exactly({2, 3, 4, 5}));
}

TEST_CASE_FIXTURE(Shell, "mindc takes paths and names with equals signs, spaces and accents") {
  fs::create_directory(at("lr=0.1, été"));
  save_lookup_model(at("lr=0.1, été/le modèle.onnx"), "ids=a b");
  save_npy(at("lr=0.1, été/x=1.npy"), x);
  save_npz(at("ids=all.npz"), {{"ids", ids}});
  succeeds(
      "d='lr=0.1, été'; mindc run \"$d/le modèle.onnx\" --input \"ids=a b=$d/x=1.npy\" --input ids=all.npz "
      "--output \"$d/[é].safetensors\"");
  CHECK(values(load_safetensors(at("lr=0.1, été/[é].safetensors")).at("rows")) == rows);
}

TEST_CASE_FIXTURE(Shell, "mindc names what is wrong with the inputs") {
  save_npy(at("far.npy"), tensor({0, 3}));
  save_npy(at("wide.npy"), ones({2, 3}));
  const std::string start = "mindc run model.onnx -o out.safetensors --input ";
  fails(1, start + "x=x.npy", "missing: ids: i64[batch]");
  fails(1, start + "x=x.npy --input idz=ids.npy", "no input 'idz'; the inputs are x: f32[batch, 2], ids");
  fails(1, start + "x=x.npy --input ids=x.npy", "'ids' must be i64, not f32");
  fails(1, start + "x=wide.npy --input ids=ids.npy", "must have the shape [batch, 2], not [2, 3]");
  fails(1, start + "x=x.npy --input ids=far.npy", "out of range");
  fails(1, start + "x=x.npy --input both.safetensors", "'x' is given twice");
  fails(1, start + "x=both.safetensors", "write --input both.safetensors");
  fails(1, start + "x=absent.npy", "cannot read absent.npy");
  fails(1, start + "x=model.onnx", "model.onnx");
  fails(1, start + "x=", "names no file");
  fails(1, run + "--weights both.safetensors", "'ids'");
  fails(1, run + "--device abacus", "abacus");
}

TEST_CASE_FIXTURE(Shell, "mindc refuses a model that is absent, damaged or cyclic, in every command") {
  const std::string whole = files::contents(at("model.onnx"));
  support::write_file(at("cut.onnx"), whole.substr(0, whole.size() / 2));
  save_changed_model("loop.onnx", [](proto::Graph& graph) { graph.mutable_node(0)->set_input(0, "rows"); });
  for (const std::string command :
       {"run -o out.safetensors", "build -o out", "build --export onnx -o out.onnx", "check", "bench"}) {
    fails(1, "mindc " + command + " cut.onnx", "cut.onnx");
    fails(1, "mindc " + command + " loop.onnx", "cycle");
  }
  fails(1, "mindc check absent.onnx", "absent.onnx: No such file");
  fails(1, "mindc check x.npy", "must end in .onnx");
}

TEST_CASE_FIXTURE(Shell, "mindc finds an unwritable output before it reads the model, and leaves no partial file") {
  fails(1, "mindc run absent.onnx -o nowhere/out.safetensors", "cannot write nowhere/out.safetensors: No such file");
  fails(1, "mindc run absent.onnx -o .", "not a regular file");
  fails(1, "mindc build absent.onnx -o x.npy/folder", "Not a directory");
  fails(1, "mindc build absent.onnx -o x.npy", "Not a directory");
  fails(1, "mindc build absent.onnx --export onnx -o x.npy/out.onnx", "Not a directory");
  fails(1, run + "-o ./model.onnx", "would replace the model");
  fails(1, run + "-o out.npy", "the model has 2 outputs");
  fails(1, run + ">/dev/full", "cannot write to standard output");

  save_safetensors(at("large.safetensors"), {{"x", zeros({5000, 2})}, {"ids", zeros({5000}, i64)}});
  fails(1,
        "ulimit -f 8; MIND_CPU_BACKEND=interp mindc run model.onnx --device cpu --input large.safetensors -o "
        "both.safetensors",
        "cannot write both.safetensors: File too large");
}

TEST_CASE_FIXTURE(Shell, "mindc escapes what a terminal would obey in a model's names") {
  const std::string name = "é\x1b[2J\n\xc2\x9b\x9b\xe2\x80\xa8\xc0\x8a潮\xe6";
  const std::string shown = R"(é\x1b[2J\x0a\xc2\x9b\x9b\xe2\x80\xa8\xc0\x8a潮\xe6)";
  save_changed_model("odd.onnx", [&](proto::Graph& graph) {
    *graph.add_input() = graph.input(0);
    *graph.add_output() = graph.input(0);
    graph.mutable_input(2)->set_name(name);
    graph.mutable_output(2)->set_name(name);
  });
  succeeds("mindc check odd.onnx");
  CHECK(has(out, "input    " + shown + ": f32[batch, 2]\n"));
  succeeds("mindc run odd.onnx --input both.safetensors --input '" + name + "=x.npy'");
  CHECK(has(out, "\n" + shown + ": f32[2, 2]\n"));
  succeeds("mindc bench odd.onnx --runs 1");
  CHECK(has(out, shown));
  fails(1, "mindc run odd.onnx --input both.safetensors", shown);
  save_changed_model("odd.onnx", [&](proto::Graph& graph) { graph.mutable_node(0)->set_op_type(name); });
  fails(1, "mindc check odd.onnx", "[2J");
}

TEST_CASE_FIXTURE(Shell, "mindc check lists a model, and finds operations that don't fit together") {
  succeeds("mindc check model.onnx --axis batch=7");
  CHECK(out ==
        "input    x: f32[batch, 2]\ninput    ids: i64[batch]\noutput   total: f32[]\noutput   rows: f32[batch, 2]\n"
        "weights  1 tensor, 6 elements, 24 bytes\nok with batch=7\n");
  fails(1, "mindc check model.onnx --axis rows=7", "no dynamic axis 'rows'");
  save_changed_model("wide.onnx", [](proto::Graph& graph) {
    graph.mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(1)->set_dim_value(3);
  });
  fails(1, "mindc check wide.onnx", "[1, 3]");
}

TEST_CASE_FIXTURE(Shell, "mindc bench times random inputs, or given ones") {
  succeeds("mindc bench model.onnx --axis batch=010 --runs 7 --warmup 0");
  CHECK((has(out, "x: f32[10, 2]\n") && has(out, "timed calls  7\n") && has(out, "\nmedian ")));
  succeeds("mindc bench model.onnx --input both.safetensors --seconds 0");
  CHECK((has(out, "x: f32[2, 2]\n") && has(out, "timed calls  5\n")));
}

TEST_CASE_FIXTURE(Shell, "mindc run writes a trace, and mindc compare names where two differ") {
  save_npy(at("other.npy"), x + 1);
  succeeds(run + "--trace a.json && " + run + "--trace b.json");
  succeeds("mindc run model.onnx --input x=other.npy --input ids=ids.npy --trace c.json --trace-values");
  CHECK(files::contents(at("a.json")) == files::contents(at("b.json")));
  const ExecutionTrace::Computation last = load_trace(at("c.json")).computations.back();
  CHECK(std::ranges::count(last.inputs, "ids", &ExecutionTrace::Value::name) == 1);
  CHECK((last.outputs.at(0).name == "total" && last.outputs[0].elements.at(0).as<int>() == 154));
  succeeds("mindc compare a.json b.json");
  CHECK(out == "the traces agree\n");
  fails(1, "mindc compare a.json c.json", "is the first to differ; the input 'x' differs");
  fails(1, "mindc compare a.json model.onnx", "model.onnx");
  fails(1, run + "--trace model.onnx", "would replace the model");
  fails(2, run + "--trace out -o ./out", "the same file");
  fails(2, run + "--trace-values", "--trace");
}

TEST_CASE_FIXTURE(Shell, "mindc profile and mindc explain name the model's nodes") {
  save_changed_model("named.onnx", [](proto::Graph& graph) {
    for (proto::Node& node : *graph.mutable_node()) node.set_name("/net/" + node.op_type());
  });
  succeeds("mindc profile named.onnx --axis batch=4 --runs 3 -o profile.json");
  CHECK((has(out, "GFLOP/s") && has(out, "/net/Gather") && has(out, "compiling: ")));
  CHECK(has(files::contents(at("profile.json")), "traceEvents"));
  succeeds("mindc explain named.onnx --input both.safetensors -o page.html");
  CHECK(has(files::contents(at("page.html")), "/net/Gather"));
  fails(2, "mindc explain named.onnx", "--output");
  fails(1, "mindc explain named.onnx -o absent/page.html", "cannot write");
}

TEST_CASE_FIXTURE(Shell, "mindc build writes the folder that the library does") {
  save_safetensors(at("weights.safetensors"), {{"table", ones({3, 2})}});
  succeeds(
      "mindc build model.onnx -o new/ours --weights weights.safetensors --bound batch=4 --target CUDA "
      "--architecture sm_90 --name lookup --processors 7 --embed-weights");
  build_ahead_of_time(at("theirs"), load_onnx(at("model.onnx"), {.weights = {{"table", ones({3, 2})}}}),
                      {.target = "cuda",
                       .architecture = "sm_90",
                       .name = "lookup",
                       .bounds = {{"batch", 4}},
                       .processors = 7,
                       .embed_weights = true});
  CHECK(fs::exists(at("new/ours/lookup.h")));
  succeeds("diff -r new/ours theirs");
  succeeds("mindc build model.onnx -o fixed --axis batch=3");
  build_ahead_of_time(at("three"), load_onnx(at("model.onnx")), {.fixed_extents = {{"batch", 3}}});
  succeeds("diff -r fixed three");
  fails(1, "mindc build model.onnx -o out", "add --bound batch=N");
  fails(1, "mindc build model.onnx -o out --bound batch=4 --architecture abacus", "abacus");
}

TEST_CASE_FIXTURE(Shell, "mindc build exports a model with other weights") {
  save_safetensors(at("weights.safetensors"), {{"table", ones({3, 2})}});
  succeeds("mindc build model.onnx --export onnx -o new.onnx --weights weights.safetensors");
  CHECK(values(load_onnx(at("new.onnx")).run({{"x", x}, {"ids", ids}}).at("rows")) == exactly({2, 3, 4, 5}));
}

TEST_CASE_FIXTURE(Shell, "mindc devices lists what is there and what is not, whatever MIND_DEVICE says") {
  succeeds("MIND_DEVICE=abacus MIND_CC=absent mindc devices 2>/dev/null");
  CHECK((out.starts_with("cpu ") && has(out, "\n  interp  ready\n") && has(out, "\n  clang   absent: ")));
  CHECK((has(out, "\ncuda") && has(out, "\nhip") && has(out, "\nwebgpu")));
}

TEST_CASE_FIXTURE(Shell, "mindc has help and a version, and exits with 2 for wrong usage") {
  succeeds("mindc --version");
  CHECK(out == std::string("mindc ") + mind_version() + "\n");
  succeeds("mindc --help");
  for (const std::string command : {"run", "build", "check", "bench", "devices"})
    CHECK(has(out, "\n  " + command + " "));
  succeeds("mindc build -h");
  CHECK(has(out, "--bound AXIS=N"));

  fails(2, "mindc", "a command is needed");
  fails(2, "mindc rnu model.onnx", "rnu");
  fails(2, "mindc run", "MODEL is required; see 'mindc run --help'");
  fails(2, run + "--fast", "--fast");
  fails(2, run + "other.onnx", "other.onnx");
  fails(2, run + "--output ''", "--output");
  fails(2, run + "-o a.npz -o b.npz", "--output");
  fails(2, "mindc run model.onnx --input x.npy", "NAME=FILE.npy");
  fails(2, "mindc build model.onnx", "--output is required");
  fails(2, "mindc build model.onnx -o out --target abacus", "abacus");
  fails(2, "mindc build model.onnx -o out --export onnx --target cuda", "excludes");
  fails(2, "mindc build model.onnx -o out --bound 8", "AXIS=N");
  fails(2, "mindc build model.onnx -o out --bound batch=0", "at least 1");
  fails(2, "mindc check model.onnx --axis batch=1 --axis batch=2", "twice");
  fails(2, "mindc bench model.onnx --runs 1e3", "whole number");
  fails(2, "mindc bench model.onnx --seconds inf", "a number");
}

TEST_CASE_FIXTURE(Shell, "mindc shows progress on a terminal, and erases it") {
  const support::Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  REQUIRE((terminal.number() >= 0 && unlockpt(terminal.number()) == 0));
  succeeds("TERM=xterm MIND_DEBUG= " + run + "2>" + ptsname(terminal.number()));
  CHECK(out.starts_with("total: "));
  std::string shown;
  for (char letter = 0; read(terminal.number(), &letter, 1) == 1;) shown += letter;
  CHECK((has(shown, "Loading the model... ") && has(shown, "Compiling and running... ")));
  CHECK((shown.ends_with("\r\x1b[K") && !has(shown, "\n")));
}

}  // namespace

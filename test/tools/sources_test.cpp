// The commands, with a .mind program.
#include "language/programs.h"
#include "tools/shell.h"

namespace {

using namespace mind;
using namespace checks;

struct Digits : EmptyShell {
  Digits() {
    write("digits.mind", digits_program);
    save_npy(at("x.npy"), x);
    save_npz(at("data.npz"), {{"x", x}, {"target", one_hot(labels, 10, f32)}});
  }

  void write(const std::string& name, std::string_view text) const { support::write_file(at(name), text); }

  const Tensor x = sample_f32({20, 64}, 1), labels = arange(20) % 10;
  const std::string train = "mindc train digits.mind --data data.npz --batch-size 10 ";
};

TEST_CASE_FIXTURE(Digits,
                  "mindc trains a program, to the same weights on each CPU backend, and then runs and exports it") {
  succeeds(train + "--lr 1 --epochs 8 --seed 3");
  CHECK((out.starts_with("epoch 1/8  loss ") && has(out, "epoch 8/8") && out.ends_with("saved digits.safetensors\n")));
  const std::string weights = files::contents(at("digits.safetensors"));
  const DeviceInfo cpu = list_devices().at(0);
  for (const BackendInfo& backend : cpu.backends) {
    if (!backend.available()) continue;
    succeeds("MIND_CPU_BACKEND=" + backend.name + " " + train + "--set lr=1 --epochs 8 --seed 3 -o again.safetensors");
    CHECK_MESSAGE(files::contents(at("again.safetensors")) == weights, backend.name);
  }
  succeeds(train + "--lr 1 --epochs 8 --seed 4 -o again.safetensors");
  CHECK(files::contents(at("again.safetensors")) != weights);

  succeeds("mindc run digits.mind --weights digits.safetensors --input x=x.npy -o scores.npy");
  CHECK(values(argmax(load_npy(at("scores.npy")), 1)) == values(labels));
  succeeds(
      "mindc build digits.mind --weights digits.safetensors --export onnx -o digits.onnx && mindc run digits.onnx "
      "--input x=x.npy -o exported.npy");
  CHECK(files::contents(at("exported.npy")) == files::contents(at("scores.npy")));
  succeeds("mindc build digits.mind -o folder --bound batch=2 && test -s folder/model.c");
  succeeds("mindc explain digits.mind -o page.html --axis batch=20 && test -s page.html");
  succeeds("mindc bench digits.mind --function train_step --set lr=0.5 --axis batch=10 --runs 2");
  CHECK(has(out, "timed calls  2"));
}

TEST_CASE_FIXTURE(Digits, "mindc train names what is wrong, and loses nothing") {
  fails(1, train, "add --set lr=VALUE");
  fails(1, train + "--lr fast", "--set lr takes a number, not 'fast'");
  fails(1, train + "--lr 1 --set rate=1", "no such input");
  fails(1, train + "--lr 1 -o data.npz", "would replace");
  fails(1, train + "--lr 1 --function forward", "no @grad function 'forward'");
  fails(1, train + "--lr inf", "the loss is");
  fails(1, "mindc train digits.mind --data data.npz --lr inf --batch-size 1000 > /dev/null", "is no longer finite");
  fails(1, "mindc train digits.mind --lr 1 --data x=x.npy", "nothing for the input target");
  fails(2, "mindc train digits.mind", "--data is required");
  fails(2, "mindc train model.onnx --data data.npz", "takes a .mind file");
  write("digits.safetensors", "precious");
  fails(1, train + "--lr 1", "name the file for the weights with -o");
}

TEST_CASE_FIXTURE(Digits, "mindc check lists a program and its capabilities, which --allow grants") {
  succeeds("mindc check digits.mind");
  CHECK(out.starts_with(
      "module   digits\nparam    b: f32[10]\nparam    w: f32[64, 10]\nfn forward\n  input  x: f32[batch, 64]\n"));
  CHECK((has(out, "fn train_step (@grad)\n") && out.ends_with("capabilities: none\nok\n")));
  write("copy.mind", R"(let y = load("x.npy") * 2 save("y.npy", y))");
  succeeds("mindc check copy.mind");
  CHECK(has(out, "capabilities: fileread, filewrite\n"));
  fails(1, "mindc run copy.mind --allow fileread", "needs filewrite");
  fails(2, "mindc run copy.mind --allow all", "--allow takes fileread, filewrite or native");
  succeeds("mindc run copy.mind --allow fileread --allow filewrite");
  CHECK(same_bits(load_npy(at("y.npy")), x * 2));
}

TEST_CASE_FIXTURE(Digits, "mindc prints a program's errors as a compiler does") {
  write("été.mind", "let a = one // \xe2\x80\xae\nlet b = two");
  CHECK(call("mindc run été.mind") == 1);
  CHECK(error.starts_with(
      "été.mind:1:9: error: there is no value named 'one'\n    1 | let a = one // \\xe2\\x80\\xae\n"));
  CHECK(has(error, "\nété.mind:2:9: error: "));
}

}  // namespace

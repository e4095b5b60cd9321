// The viewer's page, in headless Chromium.
#include <iostream>
#include <nlohmann/json.hpp>

#include "runtime/children.h"
#include "runtime/workloads.h"

namespace {

using namespace mind;
using namespace checks;
namespace fs = std::filesystem;

/// Runs `script`, the body of an async function, in the page, and gives what it returns. Null without a browser.
nlohmann::json in_the_browser(const fs::path& page, const std::string& script) {
  const auto browser = support::find_program("chromium");
  if (!browser) {
    std::cout << "skipped: the viewer's tests need chromium\n";
    return {};
  }
  const std::string before =
      R"(<script>const errors = []; addEventListener("error", (event) => errors.push(event.message));</script>)";
  const std::string after = R"(<script>
    const all = (selector) => [...document.querySelectorAll(selector)];
    const text = (selector) => all(selector)[0].textContent;
    const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    const type = (id, value) => { byId(id).value = value; byId(id).dispatchEvent(new Event("input")); };
    const openTab = (name) => click(all(".tabs button").find((tab) => tab.textContent === name));
    const shownText = async () => {
      while (!text("#tab pre")) await new Promise((go) => setTimeout(go, 1));
      return text("#tab pre");
    };
    (async () => {)" + script +
                            R"(})().catch((error) => errors.push(String(error))).then((found) => {
      const report = JSON.stringify({ found, errors, requests: performance.getEntriesByType("resource").length });
      const escaped = report.replace(/[<>&@]/g, (sign) => "\\u00" + sign.charCodeAt(0).toString(16));
      document.documentElement.textContent = "@@" + escaped + "@@";
    });</script>)";
  std::string driven = support::read_file(page).value();
  driven.insert(driven.rfind("</body>"), after).insert(driven.find("<header>"), before);
  support::write_file(page, driven);
  const std::string output =
      support::run_program({*browser, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                            "--host-resolver-rules=MAP * ~NOTFOUND",
                            "--user-data-dir=" + (page.parent_path() / "profile").string(), "--window-size=1500,900",
                            "--virtual-time-budget=600000", "--dump-dom", "file://" + page.string()})
          .output;
  const size_t start = output.find("@@{");
  REQUIRE_MESSAGE(start != output.npos, output.substr(0, 2000));
  const auto report = nlohmann::json::parse(output.substr(start + 2, output.rfind("@@") - start - 2));
  REQUIRE_MESSAGE((report["errors"].empty() && report["requests"] == 0), report.dump());
  return report["found"];
}

TEST_CASE("viewer: it draws the kernels, and shows a chosen one's reason, passes, source and time") {
  const support::TemporaryDirectory folder;
  const Runtime runtime({.dump_dir = folder.path()});
  const std::string hostile = "</script><img src=x onerror='errors.push(1)'><!-- {{plans}} & \"é\"";
  const Tensor x = sample_f32({32, 32}, 1);
  const Tensor hidden = [&] {
    const NameScope scope(hostile);
    return relu(matmul(x, x));
  }();
  const Tensor y = matmul(hidden, hidden);
  explain(y, folder.path() / "page.html");
  CHECK(!is_ready(y));

  const auto found = in_the_browser(folder.path() / "page.html", R"(
    const found = { kernels: all("#graph .kernel").length, edges: all("#graph .edge").length };
    found.summary = text("#summary");
    click(all("#graph .kernel")[0]);
    Object.assign(found, { title: text("#detail h2"), from: text("dd"), figures: text("dl") });
    Object.assign(found, { reasons: text("#reasons"), nodes: text("#tab") });
    openTab("Source");
    found.source = await shownText();
    openTab("UOps");
    found.firstPass = await shownText();
    found.passes = byId("pass").length;
    byId("pass").selectedIndex = found.passes - 1;
    byId("pass").dispatchEvent(new Event("change"));
    found.lastPass = await shownText();
    type("search", "RELU");
    found.matches = all("#list li").length;
    return { ...found, dimmed: all(".unmatched").length, images: all("img").length };)");
  if (found.is_null()) return;
  CHECK((found["kernels"] == 2 && found["edges"] == 1 && contains(found["summary"], "2 kernels")));
  CHECK((found["from"] == hostile && found["images"] == 0));
  CHECK((contains(found["figures"], "FLOP/s") && contains(found["figures"], "of all")));
  CHECK(contains(found["reasons"], "f32[32, 32] is stored because "));
  CHECK(contains(found["nodes"], "Contract"));
  CHECK((found["passes"] > 2 && contains(found["firstPass"], "Fma") && found["lastPass"] != found["firstPass"]));
  CHECK((found["matches"] == 1 && found["dimmed"] == 1));
  const std::string name = found["title"].get<std::string>().substr(3);
  int dumps = 0;
  for (const auto& file : fs::directory_iterator(folder.path()))
    dumps += file.path().stem() == name && support::read_file(file) == found["source"].get<std::string>() ? 1 : 0;
  CHECK(dumps == 1);
}

TEST_CASE("viewer: the boxes of a large program don't overlap, and its list leads to them") {
  const support::TemporaryDirectory folder;
  std::map<std::string, Tensor> weights;
  for (int i = 0; i < 300; ++i) weights["layer" + std::to_string(i) + ".weight"] = sample_f32({16, 16}, i);
  const auto forward = [&](Tensor x) {
    for (int i = 0; i < 300; i += 3) {
      const auto through = [&](int layer, const Tensor& input) {
        return matmul(input, weights.at("layer" + std::to_string(layer) + ".weight"));
      };
      x = tanh(x + through(i + 2, matmul(through(i, x), through(i + 1, x))));
    }
    return x;
  };
  const TensorProgram program(forward, {{"x", f32, {16, 16}}}, {.weights = weights});
  explain(program, random_inputs(program), folder.path() / "page.html");
  const auto found = in_the_browser(folder.path() / "page.html", R"(
    const boxes = all("#graph .box").map((box) => box.getBoundingClientRect());
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    type("search", "layer299");
    click(all("#list button")[0]);
    const chosen = all(".kernel.chosen")[0].getBoundingClientRect();
    return { boxes: boxes.length, overlap: boxes.some((a) => boxes.some((b) => meet(a, b))), from: text("dd"),
             isInView: meet(chosen, byId("graph").getBoundingClientRect()) };)");
  if (found.is_null()) return;
  CHECK((found["boxes"] == 400 && found["overlap"] == false && found["isInView"] == true));
  CHECK(contains(found["from"], "layer299"));
}

TEST_CASE("viewer: it says when there is nothing to show, and leaves pending work alone") {
  const support::TemporaryDirectory folder;
  const fs::path page = folder.path() / "page.html";
  const Tensor x = tensor({1.0, 2.0});
  CHECK_FAILS(explain(x, page), Error, "nothing is left to compute");
  CHECK_FAILS(explain(x + 1, folder.path() / "absent" / "page.html"), Error, "cannot write");
  CHECK_FAILS(jit([&](const Tensor& y) { explain(y + 1, page); })(x), TraceError, "explain");
  x.assign(x * 2);
  explain({x + 1, x - 1}, page);
  CHECK(values(x) == exactly({2, 4}));
  const Runtime runtime(interpreter());
  CHECK_FAILS(explain(ones({2}) + 1, page), Error, "the interpreter has no kernels");
}

}  // namespace

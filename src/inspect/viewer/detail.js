// The panel for the chosen kernel.

function figuresOf(kernel, totalSeconds) {
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const rate = (amount, unit, share) => {
    const speed = kernel.seconds > 0 ? `, ${scaled(amount / kernel.seconds, unit + "/s")}` : "";
    return scaled(amount, unit) + speed + (share > 0 ? `, ${percent(share)} of peak` : "");
  };
  const when = kernel.isSteady ? "when a weight changes" : `${percent(kernel.seconds / totalSeconds)} of all`;
  const rows = [
    ["From", kernel.modules.join(", ")],
    ["Operations", kernel.operations.join(", ")],
    ["Time", kernel.hasRun ? `${duration(kernel.seconds)}, ${when}` : "It was empty, or its branch was not taken"],
    ["Arithmetic", kernel.hasRun && rate(kernel.flops, "FLOP", kernel.shareOfPeak)],
    ["Memory", kernel.hasRun && rate(kernel.bytes, "B", kernel.shareOfBandwidth)],
  ];
  const entry = ([term, text]) => (text ? [html("dt", {}, term), html("dd", {}, text)] : []);
  return html("dl", {}, rows.flatMap(entry));
}

function reasonsOf(kernel) {
  const item = (node) =>
    html("li", {}, html("b", {}, `${node.label || node.op} ${node.type}`), ` is stored because ${node.reason}.`);
  return html("ul", { id: "reasons" }, kernel.nodes.filter((node) => node.reason).map(item));
}

function listing(packed) {
  const element = html("pre", {});
  unpacked(packed).then((text) => element.append(text || "A function of the program's own, which has no source here."));
  return element;
}

function passesOf(code) {
  if (code.passes.length === 0) return html("p", {}, "A user's kernel goes through no pass.");
  const shown = html("div", {}, listing(code.passes[0].uops));
  const onchange = (event) => shown.replaceChildren(listing(code.passes[event.target.selectedIndex].uops));
  const options = code.passes.map((pass, i) => html("option", {}, `${i + 1}. ${pass.name || "no transform"}`));
  return html("div", {}, html("label", {}, "After ", html("select", { id: "pass", onchange }, options)), shown);
}

let chosenTab = "Graph";

function showDetail(kernel, code, totalSeconds, chooseAt) {
  const makers = {
    Graph: () => html("div", { class: "inner" }, drawNodes(kernel, chooseAt)),
    UOps: () => passesOf(code),
    Source: () => listing(code.source),
  };
  const body = html("div", { id: "tab" });
  const open = (name) => {
    chosenTab = name;
    for (const tab of tabs) tab.classList.toggle("chosen", tab.textContent === name);
    body.replaceChildren(makers[name]());
  };
  const tabs = Object.keys(makers).map((name) => html("button", { onclick: () => open(name) }, name));
  byId("detail").replaceChildren(
    html("h2", {}, `${kernel.position}. ${kernel.name}`), figuresOf(kernel, totalSeconds),
    html("h3", {}, "Why it ends here"), reasonsOf(kernel), html("div", { class: "tabs" }, tabs), body);
  open(chosenTab);
}

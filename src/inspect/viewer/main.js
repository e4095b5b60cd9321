// What is shown and chosen, and the controls that change it.

const plans = JSON.parse(byId("plans").textContent);
const view = { plan: null, kernels: [], chosen: null, seconds: 0, slowest: 0 };

function mark(kernel, isChosen) {
  for (const element of [kernel.item, kernel.box.element, ...kernel.box.edges]) {
    element.classList.toggle("chosen", isChosen);
  }
}

function choose(kernel) {
  if (view.chosen) mark(view.chosen, false);
  view.chosen = kernel;
  mark(kernel, true);
  kernel.item.scrollIntoView({ block: "nearest" });
  showDetail(kernel, view.plan.codes[kernel.code], view.seconds, goTo);
}

function goTo(position) {
  const kernel = view.plan.kernels[position];
  if (!view.kernels.includes(kernel)) {
    byId("steady").checked = true;
    showPlan();
  }
  choose(kernel);
  kernel.box.element.scrollIntoView({ block: "center", inline: "center" });
}

function itemFor(kernel) {
  const style = `--share: ${(100 * kernel.seconds) / view.slowest}%`;
  const origin = (kernel.modules.length > 0 ? kernel.modules : kernel.operations).join(", ");
  return html("button", { style, onclick: () => goTo(kernel.position) },
    html("span", {}, `${kernel.position}. ${withoutHash(kernel.name)}`), html("span", {}, timeOf(kernel)),
    html("span", { class: "origin" }, origin));
}

function showList() {
  const wanted = byId("search").value.toLowerCase();
  const matches = (kernel) =>
    [kernel.name, ...kernel.modules, ...kernel.operations].some((name) => name.toLowerCase().includes(wanted));
  for (const kernel of view.kernels) kernel.box.element.classList.toggle("unmatched", !matches(kernel));
  const listed = view.kernels.filter(matches);
  if (byId("order").value === "time") listed.sort((a, b) => b.seconds - a.seconds);
  byId("list").replaceChildren();
  for (const kernel of listed) byId("list").append(html("li", {}, kernel.item));
}

function zoom() {
  const picture = byId("graph").firstChild;
  for (const side of ["width", "height"]) {
    picture.setAttribute(side, (picture.viewBox.baseVal[side] * byId("zoom").value) / 100);
  }
  view.chosen?.box.element.scrollIntoView({ block: "center", inline: "center" });
}

function showPlan() {
  const plan = plans[byId("plan").selectedIndex];
  plan.kernels.forEach((kernel, position) => Object.assign(kernel, { position }));
  const usual = plan.kernels.filter((kernel) => !kernel.isSteady);
  const kernels = byId("steady").checked || usual.length === 0 ? plan.kernels : usual;
  const slowest = kernels.reduce((a, b) => (b.seconds > a.seconds ? b : a));
  const seconds = usual.reduce((sum, kernel) => sum + kernel.seconds, 0);
  Object.assign(view, { plan, kernels, seconds, chosen: null, slowest: slowest.seconds || 1 });
  byId("steady-choice").hidden = usual.length === plan.kernels.length;
  byId("summary").textContent =
    `${counted(usual.length, "kernel")}, ${duration(seconds)} on ${plan.device} (${plan.backend})`;
  byId("graph").replaceChildren(drawKernels(kernels, view.slowest, choose));
  for (const kernel of kernels) kernel.item = itemFor(kernel);
  showList();
  zoom();
  goTo(slowest.position);
}

for (const [i, plan] of plans.entries()) {
  byId("plan").append(html("option", {}, `Computation ${i + 1}: ${counted(plan.kernels.length, "kernel")}`));
}
byId("plan").selectedIndex = plans.indexOf(plans.reduce((a, b) => (b.kernels.length >= a.kernels.length ? b : a)));
byId("plan").hidden = plans.length === 1;
const controls = { plan: showPlan, steady: showPlan, search: showList, order: showList, zoom };
for (const [id, change] of Object.entries(controls)) byId(id).addEventListener("input", change);
showPlan();

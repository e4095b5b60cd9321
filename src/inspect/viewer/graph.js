// Drawing graphs from top to bottom: that of the kernels, and that of the nodes within one.

const LETTER = 6.7;
const KERNEL_WIDTH = 270;
const MOST_PILLS = 12;
/** In rows. Longer edges, as from a forward pass to its gradients, are drawn only for the chosen kernel. */
const FARTHEST_PLAIN_EDGE = 16;

/** Each box goes just above its first reader, so that what is made of inputs alone doesn't gather at the top. */
function rowsOf(boxes) {
  for (const box of boxes) box.row = box.sources.reduce((row, source) => Math.max(row, source.row + 1), 0);
  for (const box of [...boxes].reverse()) {
    box.row = box.latest ?? box.row;
    for (const source of box.sources) source.latest = Math.min(source.latest ?? Infinity, box.row - 1);
  }
  const rows = [];
  for (const box of boxes) (rows[box.row] ??= []).push(box);
  return rows.filter(Boolean);
}

/** Gives an x and a y to boxes that have a width, a height and earlier sources. A long row takes several lines. */
function layOut(boxes, gap, mostInLine) {
  const centre = (box) => box.x + box.width / 2;
  const pull = (box) => box.sources.reduce((sum, source) => sum + centre(source), 0) / (box.sources.length || 1);
  const size = { width: 0, height: gap };
  for (const row of rowsOf(boxes)) {
    row.sort((a, b) => pull(a) - pull(b));
    for (let first = 0; first < row.length; first += mostInLine) {
      const line = row.slice(first, first + mostInLine);
      const width = line.reduce((sum, box) => sum + box.width + gap, -gap);
      let x = -width / 2;
      for (const box of line) {
        Object.assign(box, { x, y: size.height });
        x += box.width + gap;
      }
      size.width = Math.max(size.width, width);
      size.height += Math.max(...line.map((box) => box.height)) + gap;
    }
  }
  return size;
}

/** One that skips rows bows out, so that it isn't hidden behind the boxes between. */
function edgeBetween(source, box) {
  const [x0, y0] = [source.x + source.width / 2, source.y + source.height];
  const [x1, y1] = [box.x + box.width / 2, box.y];
  if (box.row - source.row <= 1) {
    const middle = (y0 + y1) / 2;
    return svg("path", { class: "edge", d: `M${x0},${y0} C${x0},${middle} ${x1},${middle} ${x1},${y1}` });
  }
  const [from, to] = [source, box].map((end) => ({ x: end.x + end.width, y: end.y + end.height / 2 }));
  const bow = Math.max(from.x, to.x) + Math.min(16 + 10 * (box.row - source.row), 70);
  const kind = box.row - source.row > FARTHEST_PLAIN_EDGE ? "edge far" : "edge";
  return svg("path", { class: kind, d: `M${from.x},${from.y} C${bow},${from.y} ${bow},${to.y} ${to.x},${to.y}` });
}

/** Each box has an element, and gets a list of its edges. */
function drawing(boxes, gap, mostInLine) {
  const size = layOut(boxes, gap, mostInLine);
  const edges = svg("g", {});
  for (const box of boxes) {
    box.edges = box.sources.map((source) => edges.appendChild(edgeBetween(source, box)));
    box.sources.forEach((source, i) => source.edges.push(box.edges[i]));
    box.element.setAttribute("transform", `translate(${box.x},${box.y})`);
  }
  const width = size.width + 120;
  const attributes = { viewBox: `${-width / 2} 0 ${width} ${size.height}`, width, height: size.height };
  return svg("svg", attributes, edges, boxes.map((box) => box.element));
}

/** The kernel's operations, in lines. */
function pillsOf(kernel, top) {
  const names = kernel.operations.slice(0, MOST_PILLS).map((name) => shortened(name, 30));
  if (kernel.operations.length > MOST_PILLS) names.push(`+${kernel.operations.length - MOST_PILLS}`);
  let [x, y] = [8, top];
  const elements = names.map((name) => {
    const width = name.length * LETTER + 10;
    if (x + width > KERNEL_WIDTH - 8) [x, y] = [8, y + 20];
    const pill = svg("g", { transform: `translate(${x},${y})` },
      svg("rect", { class: "pill", width, height: 17, rx: 8 }), svg("text", { x: 5, y: 12 }, name));
    x += width + 4;
    return pill;
  });
  return { elements, bottom: names.length > 0 ? y + 20 : y };
}

function kernelBox(kernel, slowest, choose) {
  const others = kernel.modules.length > 1 ? ` +${kernel.modules.length - 1}` : "";
  const modules = kernel.modules.length > 0 ? shortened(kernel.modules[0], 37 - others.length) + others : "";
  const pills = pillsOf(kernel, modules ? 38 : 24);
  const box = { width: KERNEL_WIDTH, height: pills.bottom + 8 };
  const heat = ((box.width - 8) * kernel.seconds) / slowest;
  box.element = svg("g", { class: "kernel", onclick: () => choose(kernel) },
    svg("title", {}, [kernel.name, ...kernel.modules].join("\n")),
    svg("rect", { class: "box", width: box.width, height: box.height, rx: 6 }),
    svg("rect", { class: "heat", x: 4, y: box.height - 6, height: 3, width: heat }),
    svg("text", { class: "title", x: 8, y: 16 }, shortened(withoutHash(kernel.name), 28)),
    svg("text", { x: box.width - 8, y: 16, "text-anchor": "end" }, timeOf(kernel)),
    svg("text", { class: "faint", x: 8, y: 31 }, modules),
    pills.elements);
  return box;
}

/** Gives each kernel a box. */
function drawKernels(kernels, slowest, choose) {
  const boxAt = new Map();
  for (const kernel of kernels) {
    kernel.box = kernelBox(kernel, slowest, choose);
    kernel.box.sources = [...new Set(kernel.nodes.map((node) => boxAt.get(node.writer)))].filter(Boolean);
    boxAt.set(kernel.position, kernel.box);
  }
  return drawing([...boxAt.values()], 24, 4);
}

function drawNodes(kernel, chooseAt) {
  const boxes = [];
  for (const node of kernel.nodes) {
    const place = node.writer >= 0 ? `kernel ${node.writer}` : "input";
    const lines = [node.isRead ? place : node.op, node.label, node.type].filter(Boolean);
    const shown = lines.map((line) => shortened(line, 26));
    const [width, height] = [Math.max(...shown.map((line) => line.length)) * LETTER + 12, 13 * shown.length + 7];
    const kinds = [node.isRead && "read", node.reason && "stored", node.writer >= 0 && "link"].filter(Boolean);
    const element = svg("g", { class: kinds.join(" "), onclick: () => node.writer >= 0 && chooseAt(node.writer) },
      svg("title", {}, lines.join("\n")),
      svg("rect", { class: "pill", width, height, rx: 4 }),
      shown.map((line, i) => svg("text", { class: i === 0 ? "title" : "faint", x: 6, y: 14 + 13 * i }, line)));
    boxes.push({ width, height, element, sources: [...new Set(node.sources)].map((source) => boxes[source]) });
  }
  return drawing(boxes, 14, 3);
}

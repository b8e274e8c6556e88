const svg = document.getElementById("graph");
const cards = [...document.querySelectorAll(".hit")];
const nodes = [...svg.querySelectorAll(".node")].reverse(); // the hits are painted last, on top
const edges = [...svg.querySelectorAll(".edge")].map((line) => ({
  line,
  ends: line.dataset.ends.split(" ").map((i) => nodes[i]),
}));

// Hide each label that would cover a node or a more important label. Pointing at a node shows its neighbours' too.
function declutter() {
  const weight = (node) => node.querySelector("circle").r.baseVal.value + ("hit" in node.dataset ? 100 : 0);
  const box = (node, part) => node.querySelector(part).getBoundingClientRect();
  const taken = [];
  for (const node of [...nodes].sort((a, b) => weight(b) - weight(a))) {
    const a = box(node, ".name");
    const others = nodes.filter((other) => other !== node && ("hit" in other.dataset || !("hit" in node.dataset)));
    const obstacles = [...taken, ...others.map((other) => box(other, "circle"))];
    const covered = obstacles.some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom);
    node.classList.toggle("quiet", covered);
    if (!covered) taken.push(a);
  }
}

function highlight(node) {
  const incident = edges.filter(({ ends }) => ends.includes(node));
  const near = new Set([node, ...incident.flatMap(({ ends }) => ends)]);
  svg.classList.toggle("focused", Boolean(node));
  for (const other of nodes) other.classList.toggle("near", near.has(other));
  for (const edge of edges) edge.line.classList.toggle("near", incident.includes(edge));
  cards.forEach((card, rank) => card.classList.toggle("near", String(rank) === node?.dataset.hit));
}

function move(node, event) {
  const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  const { width, height } = svg.viewBox.baseVal;
  const [x, y] = [Math.max(0, Math.min(point.x, width)), Math.max(0, Math.min(point.y, height))];
  node.setAttribute("transform", `translate(${x} ${y})`);
  for (const { line, ends } of edges.filter(({ ends }) => ends.includes(node))) {
    line.setAttribute(`x${ends.indexOf(node) + 1}`, x);
    line.setAttribute(`y${ends.indexOf(node) + 1}`, y);
  }
}

for (const node of nodes) {
  const card = cards[node.dataset.hit];
  const reveal = () => card?.scrollIntoView({ block: "center" });
  let press, dragged;
  for (const target of card ? [node, card] : [node]) {
    target.onpointerenter = target.onfocus = () => highlight(node);
    target.onpointerleave = target.onblur = () => highlight(null);
  }
  node.onkeydown = (event) => event.key === "Enter" && reveal();
  node.onpointerdown = (event) => {
    [press, dragged] = [event, false];
    node.setPointerCapture(event.pointerId);
  };
  node.onpointermove = (event) => {
    if (!node.hasPointerCapture(event.pointerId)) return;
    dragged ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 3;
    if (dragged) move(node, event);
  };
  node.onpointerup = () => (dragged ? declutter() : reveal());
}
declutter();

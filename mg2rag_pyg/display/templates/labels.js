// Where the graph's labels go. A box is its centre (x, y), width and height, in pixels.
const LABEL_HEIGHT = 16;
const SIDES = [[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]];
const GAPS = [2, 10, 20, 34, 50, 68, 86, 110, 140]; // between a node and its label

function setAttributes(element, values) {
  for (const [name, value] of Object.entries(values)) element.setAttribute(name, value);
}

function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}

function overlap(a, b) {
  return 2 * Math.abs(a.x - b.x) < a.width + b.width && 2 * Math.abs(a.y - b.y) < a.height + b.height;
}

function square({ x, y, radius }) {
  return { x, y, width: 2 * radius, height: 2 * radius };
}

// The first box inside the frame, at one of the gaps from the node, that covers no obstacle.
function freeBox(node, gaps, obstacles, frame) {
  const [width, height] = [node.labelWidth + 6, LABEL_HEIGHT];
  for (const gap of gaps) {
    for (const [across, down] of SIDES) {
      const x = clamp(node.x + across * (node.radius + gap + width / 2), width / 2, frame.width - width / 2);
      const y = clamp(node.y + down * (node.radius + gap + height / 2), height / 2, frame.height - height / 2);
      const box = { x, y, width, height, gap };
      if (!obstacles.some((other) => overlap(box, other))) return box;
    }
  }
}

// Label the nodes in order, each where it covers no label, no node among them and no obstacle.
// A label moves away, on a leader line, up to `reach(node)`. If there is no room so near, it stays hidden.
function placeLabels(nodes, reach, obstacles, frame) {
  const taken = [...obstacles, ...nodes.map(square)];
  for (const node of nodes) {
    const box = freeBox(node, GAPS.filter((gap) => gap <= reach(node)), taken, frame);
    if (!box) continue;
    taken.push(box);
    setAttributes(node.label, { x: box.x, y: box.y });
    node.label.classList.remove("quiet");
    if (box.gap === GAPS[0]) continue;
    const x2 = clamp(node.x, box.x - box.width / 2, box.x + box.width / 2);
    const y2 = clamp(node.y, box.y - box.height / 2, box.y + box.height / 2);
    const start = node.radius / Math.hypot(x2 - node.x, y2 - node.y);
    setAttributes(node.leader, { x1: node.x + start * (x2 - node.x), y1: node.y + start * (y2 - node.y), x2, y2 });
    node.leader.classList.remove("quiet");
  }
}

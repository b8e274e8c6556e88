// The graph is drawn in screen pixels, so that its labels have one size at any width.
function startGraph(svg) {
  const numbers = (text) => text.split(" ").map(Number);
  const cards = [...document.querySelectorAll(".hit")];
  const [labels, leaders] = [".name", ".leader"].map((selector) => svg.querySelectorAll(selector));
  const layout = { width: svg.viewBox.baseVal.width, height: svg.viewBox.baseVal.height };
  const nodes = [...svg.querySelectorAll(".node")].map((element, i) => ({
    element,
    label: labels[i],
    leader: leaders[i],
    card: cards[element.dataset.hit],
    at: numbers(element.dataset.at), // in the layout's units
    radius: element.querySelector("circle").r.baseVal.value,
  }));
  const edges = [...svg.querySelectorAll(".edge")].map((line) => ({
    line,
    ends: numbers(line.dataset.ends).map((i) => nodes[i]),
  }));
  const hits = nodes.filter((node) => node.card);
  for (const hit of hits) hit.chain = numbers(hit.element.dataset.chain).map((i) => nodes[i]);
  const byImportance = [...hits, ...nodes.slice(hits.length).sort((a, b) => b.radius - a.radius)];
  let frame = layout;
  let current; // the node that is pointed at, or else has the focus

  function fit() {
    frame = svg.getBoundingClientRect();
    svg.setAttribute("viewBox", `0 0 ${frame.width} ${frame.height}`);
    for (const node of nodes) node.labelWidth = node.label.getBBox().width;
    draw();
  }

  function draw() {
    for (const node of nodes) {
      node.x = (node.at[0] * frame.width) / layout.width;
      node.y = (node.at[1] * frame.height) / layout.height;
      node.element.setAttribute("transform", `translate(${node.x} ${node.y})`);
    }
    for (const { line, ends: [a, b] } of edges) setAttributes(line, { x1: a.x, y1: a.y, x2: b.x, y2: b.y });
    highlight(current);
  }

  // A hit lights its chain, any other node its neighbours, and no node the whole graph.
  function highlight(node) {
    current = node;
    const chain = node?.chain ?? [];
    const steps = chain.slice(1).map((next, i) => [chain[i], next]);
    const isStep = (ends) => steps.some((step) => step.every((end) => ends.includes(end)));
    const lit = edges.filter(({ ends }) => (node?.chain ? isStep(ends) : ends.includes(node)));
    const near = node ? [...new Set([node, ...chain, ...lit.flatMap(({ ends }) => ends)])] : [];
    svg.classList.toggle("focused", Boolean(node));
    for (const edge of edges) edge.line.classList.toggle("near", lit.includes(edge));
    for (const other of nodes) {
      other.element.classList.toggle("near", near.includes(other));
      other.card?.classList.toggle("near", other === node);
      other.card?.classList.toggle("passed", other !== node && chain.includes(other));
      for (const part of [other.label, other.leader]) part.classList.add("quiet");
    }
    const along = ([a, b], share) => ({ x: a.x + share * (b.x - a.x), y: a.y + share * (b.y - a.y), radius: 3 });
    const trail = steps.map((step) => `M${[0, 0.5, 1].map((share) => along(step, share)).map(({ x, y }) => [x, y])}`);
    const onTrail = steps.flatMap((step) => [1, 2, 3, 4, 5, 6, 7].map((eighth) => square(along(step, eighth / 8))));
    svg.querySelector("#trail").setAttribute("d", trail.join(""));
    if (node) placeLabels(near, () => Infinity, onTrail, frame);
    else placeLabels(byImportance, (other) => (other.card ? 20 : 2), [], frame);
  }

  function highlightFocused() {
    const holdsFocus = (target) => target?.contains(document.activeElement);
    highlight(nodes.find((node) => holdsFocus(node.element) || holdsFocus(node.card)));
  }

  function follow(node, target) {
    // Not pointerenter, which also fires when the keyboard scrolls the page under a resting pointer.
    target.addEventListener("pointermove", () => node === current || highlight(node));
    target.addEventListener("pointerleave", () => node === current && highlightFocused());
  }

  // Enter, or a click on `button`, takes the focus from one element to the other.
  function lead(from, button, to, view) {
    const go = () => {
      to.focus({ preventScroll: true });
      view.scrollIntoView({ block: "nearest" });
    };
    from.addEventListener("keydown", (event) => event.key === "Enter" && event.target === from && go());
    button.addEventListener("click", () => button.dataset.dragged || go());
  }

  function makeDraggable(node) {
    const { element } = node;
    let press;
    element.addEventListener("pointerdown", (event) => {
      press = event;
      delete element.dataset.dragged;
      element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", (event) => {
      if (!element.hasPointerCapture(event.pointerId)) return;
      if (Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 3) element.dataset.dragged = true;
      if (!element.dataset.dragged) return;
      const { left, top, width, height } = svg.getBoundingClientRect();
      node.at = [
        clamp((event.clientX - left) / width, 0.03, 0.97) * layout.width,
        clamp((event.clientY - top) / height, 0.03, 0.97) * layout.height,
      ];
      draw();
    });
  }

  for (const node of nodes) {
    follow(node, node.element);
    makeDraggable(node);
  }
  for (const hit of hits) {
    const button = hit.card.querySelector(".trace");
    button.hidden = false;
    follow(hit, hit.card);
    lead(hit.card, button, hit.element, svg);
    lead(hit.element, hit.element, hit.card, hit.card);
  }
  for (const type of ["focusin", "focusout"]) document.body.addEventListener(type, highlightFocused);
  fit();
  new ResizeObserver(fit).observe(svg.parentElement);
}

document.querySelectorAll("#graph").forEach(startGraph);

// The tree's picture: choosing a node by mouse or arrow keys, zooming and panning.

const SMALLEST_READABLE = 0.95; // The smallest text then has over 10 pixels.

class Canvas {
  constructor({ onChoose, onEnter }) {
    Object.assign(this, { onChoose, onEnter, zoom: null });
    this.frame = html("div", {
      class: "frame",
      role: "tree",
      "aria-label": "The tree. Arrow keys move between nodes, and Enter goes to the node's splits.",
      // Pressing may end a label, and so redraw the tree before the click. Assistive tools send a click alone.
      onmousedown: ({ target, button, detail }) => button === 0 && detail === 1 && this.choose(target.closest(".node")),
      onclick: ({ target, detail }) => detail === 0 && this.choose(target.closest(".node")),
      onkeydown: (event) => this.onKey(event),
      onpointermove: (event) => event.buttons === 1 && this.frame.scrollBy(-event.movementX, -event.movementY),
    });
    const zooms = [
      button("−", () => this.zoomTo(this.scale / 1.25), { "aria-label": "Zoom out" }),
      button("+", () => this.zoomTo(this.scale * 1.25), { "aria-label": "Zoom in" }),
      button("Fit", () => this.zoomTo(this.fitting < SMALLEST_READABLE ? this.fitting : null), { "aria-label": "Fit the tree to the frame" }),
    ];
    this.above = button("↑ Back up the tree", () => onChoose(this.view.above), { hidden: true });
    this.key = html("ul", { class: "key" });
    this.hint = html("p", { class: "hint" }, "Pick a column from the list to split this leaf, or press Grow to let the tool do it.");
    this.element = html("div", { class: "canvas" }, this.frame, this.hint, this.key, html("div", { class: "zooms" }, this.above, zooms));
    new ResizeObserver(() => this.picture && this.zoomTo(this.zoom)).observe(this.element);
  }

  show(view) {
    const hadFocus = this.frame.matches(":focus-within");
    this.view = view;
    this.frame.innerHTML = view.picture;
    this.picture = this.frame.firstElementChild;
    this.above.hidden = view.above === null;
    this.nodes = [...this.picture.querySelectorAll(".node")];
    this.hint.hidden = this.nodes.length > 1 || view.above !== null;
    const swatch = (background) => html("i", { style: { background } });
    refill(this.key, view.key.map(([colours, words]) => html("li", {}, colours.map(swatch), words)));
    for (const node of this.nodes) {
      const { number, depth, locked, spoken } = view.nodes[node.dataset.node];
      Object.assign(node.dataset, { number, depth });
      Object.assign(node, { role: "treeitem", ariaLevel: depth + 1, ariaLabel: spoken });
      node.querySelector("title").textContent = spoken;
      if (locked) node.append(padlock());
    }
    this.zoomTo(this.zoom);
    this.mark(view.chosen, hadFocus);
  }

  // How large a picture can be and still fit at a size that can be read.
  get room() {
    return [this.element.clientWidth - 20, this.element.clientHeight - 44].map((pixels) => Math.floor(pixels / SMALLEST_READABLE));
  }

  // With no scale, the tree fits its frame, unless that would make it too small to read.
  zoomTo(scale) {
    const { width, height } = this.picture.viewBox.baseVal;
    this.fitting = Math.min(1.15, (this.element.clientWidth - 20) / width, (this.element.clientHeight - 44) / height);
    this.zoom = scale && Math.min(3, Math.max(0.1, scale));
    this.scale = this.zoom ?? Math.max(SMALLEST_READABLE, this.fitting);
    Object.assign(this.picture.style, { width: `${width * this.scale}px`, height: `${height * this.scale}px` });
  }

  mark(number, focus) {
    for (const node of this.nodes) {
      const isChosen = Number(node.dataset.number) === number;
      node.classList.toggle("chosen", isChosen);
      Object.assign(node, { ariaSelected: isChosen, tabIndex: isChosen ? 0 : -1 });
      if (isChosen) this.chosen = node;
    }
    if (focus) this.focus();
    const [box, frame] = [this.chosen.getBoundingClientRect(), this.frame.getBoundingClientRect()];
    const isInView = (start, end) => box[start] >= frame[start] && box[end] <= frame[end];
    const beyond = (start, end) => (isInView(start, end) ? 0 : (box[start] + box[end] - frame[start] - frame[end]) / 2);
    this.frame.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
  }

  focus() {
    this.chosen.focus({ preventScroll: true });
  }

  choose(node) {
    if (!node) return;
    this.mark(Number(node.dataset.number), true);
    this.onChoose(Number(node.dataset.number), node.matches(".cut"));
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { nodes, chosen } = this;
    const [place, depth] = [nodes.indexOf(chosen), Number(chosen.dataset.depth)];
    const at = (wanted) => (node) => Number(node.dataset.depth) === wanted;
    const action = {
      ArrowUp: () => (place ? this.choose(nodes.slice(0, place).findLast(at(depth - 1))) : this.above.hidden || this.above.click()),
      ArrowDown: () => this.choose(nodes.slice(place + 1, place + 2).find(at(depth + 1))),
      ArrowLeft: () => this.choose(nodes.slice(0, place).findLast(at(depth))),
      ArrowRight: () => this.choose(nodes.slice(place + 1).find(at(depth))),
      Enter: this.onEnter,
      "+": () => this.zoomTo(this.scale * 1.25),
      "-": () => this.zoomTo(this.scale / 1.25),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

function padlock() {
  const shackle = svg("path", { d: "M-2.5 -1v-2a2.5 2.5 0 0 1 5 0v2" });
  return svg("g", { class: "padlock" }, svg("circle", { r: 10 }), shackle, svg("rect", { x: -4, y: -1, width: 8, height: 6, rx: 1 }));
}

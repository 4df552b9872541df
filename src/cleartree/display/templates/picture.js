// The picture on show: zooming, folding, and laying it out as a list. Nodes are numbered in preorder.
const [stage, viewer, panel] = ["#stage", "#viewer", "#panel"].map((id) => one(id));
const SMALLEST_READABLE = 0.6;
let picture = one("svg", viewer);
let scale = 1;
let wantsList; // Until the reader chooses, a list is shown where the tree would be too small to read.

const numberOf = (group) => Number(group.dataset.node);
const nodeNumbered = (number) => one(`.node[data-node="${number}"]`, picture);
const isUnder = (top, number) => numberOf(top) < number && number <= Number(top.dataset.last);
const shownNodes = () => all(".node:not(.folded-away)", picture);
const isListed = () => stage.matches(".listed");
const sizeOf = (group) => ["width", "height"].map((side) => Number(one("rect", group).getAttribute(side)));
const fittingScale = () => Math.min(1, (viewer.clientWidth - 1) / picture.viewBox.baseVal.width);

function drawn(tag, attributes, ...children) {
  const element = document.createElementNS(picture.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Makes a picture's cards into buttons, and notes where everything stands in the tree's layout.
function prepare(svg) {
  svg.setAttribute("role", "group");
  svg.dataset.box = svg.getAttribute("viewBox");
  one(".paper", svg).replaceWith(drawn("path", { class: "rails" }));
  for (const group of all(".node, .branch", svg)) group.dataset.place = group.getAttribute("transform");
  for (const node of all(".node", svg)) {
    const [width, height] = sizeOf(node);
    node.setAttribute("role", "button");
    node.setAttribute("tabindex", -1);
    node.append(drawn("rect", { class: "ring", x: -4.5, y: -4.5, width: width + 9, height: height + 9, rx: 10 }));
    if (!node.matches(".split") && !one(`#picture-${numberOf(node)}`)) continue;
    const circles = [drawn("circle", { class: "reach", r: 13 }), drawn("circle", { class: "face", r: 8.5 })];
    node.append(drawn("g", { class: "toggle" }, ...circles, drawn("text", { y: 5, "font-size": 15 })));
    setOpen(node, node.matches(".split"));
  }
  return svg;
}

function setOpen(node, isOpen) {
  node.setAttribute("aria-expanded", isOpen);
  one(".toggle text", node).textContent = isOpen ? "−" : "+";
}

function fold(node, isOpen) {
  setOpen(node, isOpen);
  const folded = all('.split[aria-expanded="false"]', picture);
  for (const group of all("[data-node]", picture)) {
    group.classList.toggle("folded-away", folded.some((top) => isUnder(top, numberOf(group))));
  }
  if (isListed()) layOut();
}

function zoomTo(wanted) {
  const { width, height } = picture.viewBox.baseVal;
  const middle = (viewer.scrollLeft + viewer.clientWidth / 2) / viewer.scrollWidth;
  scale = Math.min(3, Math.max(fittingScale() / 2, wanted));
  picture.style.cssText = `width:${width * scale}px;height:${height * scale}px;--unzoom:${Math.max(1, 1 / scale)}`;
  viewer.scrollLeft = middle * viewer.scrollWidth - viewer.clientWidth / 2;
}

function layOutAsTree() {
  picture.setAttribute("viewBox", picture.dataset.box);
  for (const group of all("[data-place]", picture)) group.setAttribute("transform", group.dataset.place);
  for (const toggle of all(".toggle", picture)) {
    const [width, height] = sizeOf(toggle.parentNode);
    toggle.setAttribute("transform", `translate(${width / 2} ${height + 9})`);
  }
}

// Each card stands under its label, one step to the right of its parent, like a file in a folder.
function layOutAsList() {
  const nodes = shownNodes();
  const depths = nodes.map((node) => nodes.filter((top) => isUnder(top, numberOf(node))).length);
  const indent = Math.min(26, Math.max(12, (viewer.clientWidth - 230) / Math.max(1, ...depths)));
  const feet = [];
  let [y, right, rails] = [12, 0, ""];
  nodes.forEach((node, at) => {
    const [x, label] = [12 + indent * depths[at], one(`.branch[data-node="${numberOf(node)}"]`, picture)];
    if (label) {
      label.setAttribute("transform", `translate(${x} ${y})`);
      rails += `M${x - indent + 6} ${feet[depths[at] - 1]}V${y + 10}H${x}`;
      right = Math.max(right, x + sizeOf(label)[0]);
      y += sizeOf(label)[1] + 3;
    }
    const [width, height] = sizeOf(node);
    node.setAttribute("transform", `translate(${x} ${y})`);
    one(".toggle", node)?.setAttribute("transform", `translate(${width + 16} 16)`);
    right = Math.max(right, x + width + 32);
    feet[depths[at]] = y + height;
    y += height + 12;
  });
  one(".rails", picture).setAttribute("d", rails);
  picture.setAttribute("viewBox", `0 0 ${right} ${y}`);
}

function layOut() {
  stage.classList.remove("broad");
  layOutAsTree();
  stage.classList.toggle("broad", fittingScale() < 0.9);
  const isList = wantsList ?? fittingScale() < SMALLEST_READABLE;
  stage.classList.toggle("listed", isList);
  one("#as-list").setAttribute("aria-pressed", isList);
  if (isList) {
    stage.classList.remove("broad");
    layOutAsList();
  }
  zoomTo(Math.max(fittingScale(), SMALLEST_READABLE));
}

// Scrolls no further than brings a card out from behind the bar and the panel.
function reveal(node) {
  const nudge = (start, end, from, to) => (start < from ? start - from : Math.max(0, Math.min(end - to, start - from)));
  const [box, frame] = [node.getBoundingClientRect(), viewer.getBoundingClientRect()];
  viewer.scrollBy(nudge(box.left, box.right, frame.left + 16, frame.right - 16), 0);
  const top = one("nav").offsetHeight + one("#bar").offsetHeight;
  const bottom = innerHeight - (panel.hidden ? 0 : panel.offsetHeight + 8);
  scrollBy(0, nudge(box.top, box.bottom, top + Math.min(48, (bottom - top) / 6), bottom - 10));
}

// The picture is one stop for the Tab key, and the arrows move within it.
function makeTabStop(node) {
  one('.node[tabindex="0"]', picture)?.setAttribute("tabindex", -1);
  node.setAttribute("tabindex", 0);
}

function focusOn(node) {
  makeTabStop(node);
  node.focus({ preventScroll: true });
  reveal(node);
}

// Dragging moves the picture, and the click that ends a drag is no click.
let dragged = 0;
viewer.addEventListener("pointerdown", () => (dragged = 0));
viewer.addEventListener("pointermove", (event) => {
  if (event.pointerType !== "mouse" || event.buttons !== 1 || !picture.contains(event.target)) return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  viewer.scrollBy(-event.movementX, 0);
  scrollBy(0, -event.movementY);
});
viewer.addEventListener("click", (event) => event.detail && dragged > 5 && event.stopPropagation(), { capture: true });

one("#zoom-in").onclick = () => zoomTo(scale * 1.25);
one("#zoom-out").onclick = () => zoomTo(scale / 1.25);
one("#zoom-fit").onclick = () => zoomTo(fittingScale());
one("#as-list").onclick = () => {
  wantsList = !isListed();
  layOut();
  reveal(one('.node[tabindex="0"]', picture));
};
// A phone's height changes whenever its address bar slides away, which is no reason to start afresh.
let laidOutFor = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== laidOutFor && !matchMedia("print").matches) {
    laidOutFor = innerWidth;
    layOut();
  }
});

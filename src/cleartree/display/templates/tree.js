// Moving through the tree. The address says what is on show, so that links and the browser's Back work:
// #branch-5 is the picture that starts at node 5, and #node-5 is that node with its panel open.
const articles = new Map(all("#arithmetic > [data-card]").map((article) => [Number(article.id.slice(5)), article]));
for (const article of articles.values()) article.removeAttribute("id"); // Or the browser would jump to it.
const TALLEST_PATH = 80; // Three lines.
const pictures = new Map();
const firstPicture = { svg: picture, note: one("#left-out").textContent };
let root;
let chosen;
let departure; // The link that led into the tree, and the address that it was followed from.
let isJump = false; // Whether a link is leading to another section, which leaves the picture as it is.
let onPicture = () => {};

const factOf = (number, name) => articles.get(number).dataset[name];
const parentOf = (number) => (number ? Number(factOf(number, "parent")) : undefined);
const built = (tag, source) => Object.assign(document.createElement(tag), { innerHTML: source.innerHTML });
const articleOf = (number) => built("article", articles.get(number));

function pictureAt(number) {
  if (!pictures.has(number)) {
    const source = one(`#picture-${number}`);
    const svg = number ? built("div", source).firstElementChild : firstPicture.svg;
    pictures.set(number, { svg: prepare(svg), note: number ? source.dataset.note : firstPicture.note });
    for (const node of all(".node", svg)) {
      const names = [factOf(numberOf(node), "step"), one("h3", articleOf(numberOf(node))).textContent];
      node.setAttribute("aria-label", names.filter(Boolean).join(": "));
      one("title", node).textContent += node.matches(".cut") ? ". Choose it to open this branch." : "";
    }
  }
  return pictures.get(number);
}

function showPicture(number) {
  if (number === root) return;
  root = number;
  const { svg, note } = pictureAt(root);
  viewer.replaceChildren((picture = svg));
  one("#left-out").textContent = note;
  one("#back").hidden = !root;
  layOut();
  makeTabStop(nodeNumbered(root));
  onPicture();
}

function showPath(end) {
  const crumbs = [];
  for (let number = end; number !== undefined; number = parentOf(number)) {
    const [item, link] = ["li", "a"].map((tag) => document.createElement(tag));
    link.textContent = factOf(number, "step") ?? "All rows";
    link.href = number === Number(factOf(number, "picture")) ? `#branch-${number}` : `#node-${number}`;
    if (number === end) link.setAttribute("aria-current", "location");
    item.append(link);
    crumbs.unshift(item);
  }
  // A long path gives up its first steps whole, since the end of a step can mean the opposite of it.
  const [earlier, button] = ["li", "button"].map((tag) => document.createElement(tag));
  Object.assign(button, { textContent: "…", ariaLabel: "Show the earlier steps" });
  button.onclick = () => {
    for (const item of one("#path").children) item.hidden = item === earlier;
    one("a", crumbs[0]).focus();
  };
  earlier.append(button);
  earlier.hidden = true;
  one("#path").replaceChildren(earlier, ...crumbs);
  for (const crumb of crumbs.slice(0, -1)) {
    if (one("#path").offsetHeight <= TALLEST_PATH) break;
    [crumb.hidden, earlier.hidden] = [true, false];
  }
}

// A card that joins several cuts shows the arithmetic of each, starting with the one that was asked for.
function showPanel(number) {
  chosen = number === undefined ? undefined : Number(factOf(number, "card"));
  for (const node of all(".node", picture)) node.classList.toggle("chosen", numberOf(node) === chosen);
  panel.hidden = chosen === undefined;
  if (panel.hidden) return;
  const others = [...articles.keys()].filter((other) => other !== number && Number(factOf(other, "card")) === chosen);
  one("div", panel).replaceChildren(...[number, ...others].map(articleOf));
  one("div", panel).scrollTop = 0;
  onPicture();
}

// Marks the card that is, or that hides, the node where the reader was.
function markVisited(was) {
  const holds = (node) => numberOf(node) === was || (node.matches(".cut") && isUnder(node, was));
  const mark = chosen === undefined && was !== root ? all(".node", picture).find(holds) : undefined;
  for (const node of all(".node", picture)) node.classList.toggle("visited", node === mark);
  one("#key-visited").hidden = !mark;
  return mark;
}

function followAddress() {
  const [, kind, digits] = location.hash.match(/^#(node|branch)-(\d+)$/) ?? [];
  const number = articles.has(Number(digits)) ? Number(digits) : undefined;
  const [was, oldRoot] = [chosen ?? root, root];
  showPicture(number === undefined ? (isJump ? root : 0) : Number(factOf(number, "picture")));
  showPanel(kind === "node" ? number : undefined);
  showPath(chosen ?? root);
  const mark = markVisited(was);
  const node = chosen === undefined ? (mark ?? nodeNumbered(root)) : nodeNumbered(chosen);
  for (const top of all('.split[aria-expanded="false"]', picture)) if (isUnder(top, numberOf(node))) fold(top, true);
  if (number !== undefined) {
    if (root !== oldRoot && !mark) stage.scrollIntoView();
    focusOn(node);
  } else if (isJump) {
    const target = document.getElementById(location.hash.slice(1));
    target?.closest("details")?.setAttribute("open", "");
    target?.scrollIntoView();
  } else if (departure?.from === location.hash) {
    departure.link.focus({ preventScroll: true });
    departure.link.scrollIntoView({ block: "center" });
    departure = undefined;
  } else if (mark) focusOn(mark);
  isJump = false;
}

// The page follows at once, without waiting for the event, so that no key press finds it behind.
let followed;
function followOnce() {
  if (followed === location.hash) return;
  followed = location.hash;
  followAddress();
}

function go(address, { replace = false } = {}) {
  if (replace) location.replace(location.href.split("#")[0] + address);
  else location.hash = address;
  followOnce();
}

function open(node) {
  const opensBranch = node.matches(".cut[aria-expanded]");
  go(`#${opensBranch ? "branch" : "node"}-${numberOf(node)}`);
}

function toggle(node) {
  if (node.matches(".cut[aria-expanded]")) open(node);
  else if (node.matches(".split")) {
    if (isUnder(node, chosen)) closePanel();
    fold(node, node.getAttribute("aria-expanded") === "false");
    focusOn(node);
  }
}

// An open panel follows the focus, but a branch opens only when it is asked to.
function moveTo(node) {
  if (!node) return;
  if (!panel.hidden && node.matches(".cut")) {
    showPanel(numberOf(node));
    showPath(chosen);
  } else if (!panel.hidden) {
    followed = undefined;
    go(`#node-${numberOf(node)}`, { replace: true });
  }
  focusOn(node);
}

function closePanel() {
  if (!panel.hidden) go(`#branch-${root}`);
}

function goUp() {
  if (root) go(`#branch-${factOf(parentOf(root), "picture")}`);
}

function onKey(event) {
  const node = event.target.closest(".node");
  if (!node || event.ctrlKey || event.metaKey || event.altKey) return;
  const shown = shownNodes();
  const above = (other) => shown.filter((top) => isUnder(top, numberOf(other)));
  const row = isListed() ? shown : shown.filter((other) => above(other).length === above(node).length);
  const toParent = () => (above(node).length ? moveTo(above(node).at(-1)) : goUp());
  const toChild = () => node.matches('[aria-expanded="true"]') && moveTo(shown[shown.indexOf(node) + 1]);
  const [toPrevious, toNext] = [-1, 1].map((step) => () => moveTo(row[row.indexOf(node) + step]));
  const action = {
    ArrowUp: isListed() ? toPrevious : toParent,
    ArrowDown: isListed() ? toNext : toChild,
    ArrowLeft: isListed() ? toParent : toPrevious,
    ArrowRight: isListed() ? toChild : toNext,
    Enter: () => open(node),
    " ": () => toggle(node),
    "+": () => zoomTo(scale * 1.25),
    "-": () => zoomTo(scale / 1.25),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

// A node that a table names may lie below the picture on show, so its number leads there.
for (const table of all(":is(#evidence, #importance) table")) {
  const column = all("thead th", table).find(({ textContent }) => ["Node", "Leaf"].includes(textContent))?.cellIndex;
  for (const cell of column === undefined ? [] : all("tbody tr", table).map((row) => row.cells[column])) {
    const { textContent } = cell;
    if (!/^\d+$/.test(textContent) || !articles.has(Number(textContent))) continue;
    cell.replaceChildren(Object.assign(document.createElement("a"), { textContent, href: `#node-${textContent}`, className: "to-node" }));
  }
}

viewer.addEventListener("keydown", onKey);
viewer.addEventListener("click", ({ target }) => {
  const node = target.closest(".node");
  if (node) (target.closest(".toggle") ? toggle : open)(node);
});
viewer.addEventListener("focusin", ({ target }) => target.matches(".node:focus-visible") && reveal(target));
addEventListener("keydown", (event) => event.key === "Escape" && closePanel());
addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#"]');
  if (!link) return;
  isJump = !/^#(node|branch)-/.test(link.hash) && link.hash !== location.hash;
  if (link.closest("#tree")) return;
  departure = isJump ? undefined : { link, from: location.hash };
  if (link.hash === location.hash && chosen !== undefined) focusOn(nodeNumbered(chosen));
});
addEventListener("hashchange", followOnce);
one("#back").onclick = goUp;
one("#close").onclick = closePanel;
viewer.classList.add("live");
viewer.removeAttribute("tabindex");
followOnce();

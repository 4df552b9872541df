// The chosen node: what can be done to it, and every column's best split there.

const GROWTHS = [
  [{}, "as far as it pays"],
  [{ max_depth: 1 }, "up to one level"],
  [{ max_depth: 2 }, "up to two levels"],
  [{ max_depth: 3 }, "up to three levels"],
  [{ max_depth: 1, prune: "none" }, "one level, unpruned"],
  [{ prune: "best" }, "to the best score"],
];
const ROOM_FOR_MORE_BRANCHES = 60;
const keyed = (key, title) => ({ "data-key": key, "aria-keyshortcuts": key, title: `${title} (${key})` });

class Panel {
  constructor({ ask, act, onLeave }) {
    Object.assign(this, { ask, act, onLeave, growth: GROWTHS[0][0], filter: "", asked: 0 });
    // The label's field is never rebuilt, so that no reply can take away what is being typed.
    this.label = html("input", {
      ...keyed("N", "Name this leaf or branch"),
      oninput: () => (this.isTyped = true),
      onblur: () => this.saveLabel(),
      onkeydown: ({ key }) => {
        if (key === "Escape") [this.isTyped, this.label.value] = [false, this.node.label];
        if (key === "Enter") this.onLeave();
      },
    });
    [this.head, this.heading] = [html("div"), html("div", { class: "heading" })];
    this.question = html("p", { class: "warning", role: "status", hidden: true });
    this.about = html("div", { class: "about-node" }, this.head, this.question, html("label", { class: "field wide" }, "Label", this.label), this.heading);
    this.list = html("ol", { class: "candidates", onkeydown: (event) => this.onKey(event) });
    this.element = html("aside", { "aria-label": "The chosen node" }, this.about, this.list);
    // The second click of a double click would act on the tree that the first one left.
    const once = (event) => {
      if (event.detail < 2 || !event.target.closest("button") || event.target.closest(".cuts")) return;
      event.preventDefault();
      event.stopPropagation();
    };
    this.element.addEventListener("click", once, { capture: true });
  }

  saveLabel() {
    if (this.isTyped) this.act({ do: "label", node: this.number, text: this.label.value });
    this.isTyped = false;
  }

  // For a step that takes away all that is below the node.
  actOrAsk(request) {
    if (!this.node.loses) return void this.act(request);
    const leave = () => {
      this.question.hidden = true;
      this.onLeave();
    };
    const go = button("Go ahead", () => (leave(), this.act(request)));
    refill(this.question, this.node.loses, html("span", { class: "actions" }, go, button("Cancel", leave))).hidden = false;
    go.focus();
  }

  async load(number) {
    const turn = ++this.asked;
    if (number !== this.number) {
      this.saveLabel();
      [this.number, this.label.value] = [number, ""];
    }
    this.question.hidden = true;
    this.element.ariaBusy = true;
    const node = await this.ask({ do: "node", node: number });
    if (turn !== this.asked) return;
    if (node) {
      if (node.number !== this.node?.number) [this.element.scrollTop, this.filter] = [0, ""];
      Object.assign(this, { node, open: null });
      keepingFocus(this.element, () => this.rebuild());
    }
    this.element.ariaBusy = false;
  }

  grow(how) {
    this.act({ do: "grow", node: this.node.number, ...how });
  }

  // Two quick clicks must both count, so the list changes here without waiting for the reply.
  allow(column, isAllowed) {
    this.node.dropped = isAllowed ? this.node.dropped.filter((name) => name !== column) : [...this.node.dropped, column];
    this.grow({ max_depth: 0, drop: this.node.dropped });
  }

  split(focused) {
    const form = this.list.querySelector(".splitter");
    const row = (focused.isConnected ? focused : this.list).closest("[data-column]") ?? form?.parentElement ?? this.openers[0]?.parentElement;
    if (row?.contains(form)) form.requestSubmit();
    else if (row) this.actOrAsk({ do: "split", node: this.node.number, column: row.dataset.column });
  }

  press(key) {
    const control = this.about.querySelector(`[aria-keyshortcuts="${CSS.escape(key.toUpperCase())}"]`);
    if (control?.matches("input")) control.select();
    else control?.click();
  }

  rebuild() {
    const { node, act } = this;
    if (!this.isTyped) this.label.value = node.label;
    this.label.placeholder = node.inherited_label || "such as Refer";
    const onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== "ArrowDown") return;
      event.preventDefault();
      this.openers[0]?.focus();
      if (event.key === "Enter") this.openers[0]?.click();
    };
    const oninput = ({ target }) => {
      this.filter = target.value;
      this.applyFilter();
    };
    refill(
      this.head,
      html("h2", {}, node.heading),
      html("ul", { class: "chips" }, node.conditions.map((condition) => html("li", {}, condition))),
      html("p", { class: "note" }, node.summary),
      node.in_python && html("p", { class: "note in-notebook" }, node.in_python),
      html(
        "div",
        { class: "actions" },
        button("Grow", () => this.grow(this.growth), { disabled: !node.can_grow, ...keyed("G", "Let the tool fill in below this node") }),
        menu("", GROWTHS, this.growth, (growth) => (this.growth = growth)),
        button("Collapse", () => this.actOrAsk({ do: "collapse", node: node.number }), { disabled: node.is_leaf, ...keyed("C", "Make this node a leaf") }),
        button(node.locked ? "Unlock" : "Lock", () => act({ do: "lock", node: node.number, locked: !node.locked }), keyed("L", "Growing leaves a locked node alone")),
      ),
    );
    refill(
      this.heading,
      node.candidates.length
        ? html("div", {}, html("h3", {}, "Splits, best first"), html("small", {}, "Grow uses the ticked columns here."))
        : html("h3", {}, "No column can split this node"),
      html("input", { type: "search", value: this.filter, placeholder: "Find a column", "aria-label": "Find a column", oninput, onkeydown, ...keyed("F", "Find a column") }),
    );
    this.about.querySelector("select").ariaLabel = "How far to grow";
    refill(this.list, node.candidates.map((candidate) => this.row(candidate)));
    this.applyFilter();
  }

  row({ column, title, question, gain, length, is_current, by_chance }) {
    const onchange = ({ target }) => this.allow(column, target.checked);
    const words = `Let Grow use ${title} in this branch`;
    const summary = [
      html("b", {}, title, is_current && html("em", {}, "in use")),
      html("span", { class: by_chance ? "meter chance" : "meter", style: { width: `${100 * length}%` } }),
      html("small", {}, question),
      html("small", { title: by_chance && "A column with so many levels would gain as much by chance." }, by_chance ? "may be chance" : gain),
    ];
    return html(
      "li",
      { "data-column": column, "data-title": title },
      html("input", { type: "checkbox", checked: !this.node.dropped.includes(column), onchange, "data-key": `tick ${column}`, title: words, "aria-label": words }),
      button(summary, () => this.toggle(column), { class: "candidate", "aria-expanded": "false", "data-key": `column ${column}` }),
    );
  }

  applyFilter() {
    for (const row of this.list.children) row.hidden = !row.dataset.title.toLowerCase().includes(this.filter.toLowerCase());
  }

  close() {
    const opener = this.list.querySelector('[aria-expanded="true"]');
    this.list.querySelector(".splitter")?.remove();
    if (opener) opener.ariaExpanded = false;
    this.open = null;
    return opener;
  }

  async toggle(name) {
    if (this.open === name) return void this.close();
    const { node } = this;
    this.open = name;
    const column = await this.ask({ do: "column", node: node.number, column: name });
    if (!column || this.open !== name || this.node !== node) return;
    this.close();
    this.open = name;
    const row = [...this.list.children].find((each) => each.dataset.column === name);
    const onSplit = (request) => this.act({ do: "split", ...request });
    row.querySelector(".candidate").ariaExpanded = true;
    row.append(new Splitter(column, { ask: this.ask, onSplit }).element);
    const below = row.offsetTop + row.offsetHeight + ROOM_FOR_MORE_BRANCHES - this.element.clientHeight;
    this.element.scrollTop = Math.min(row.offsetTop, Math.max(this.element.scrollTop, below));
  }

  get openers() {
    return [...this.list.querySelectorAll("li:not([hidden]) > .candidate")];
  }

  onKey(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || !event.target.matches(".candidate")) return;
    event.preventDefault();
    this.openers[this.openers.indexOf(event.target) + step]?.focus();
  }
}

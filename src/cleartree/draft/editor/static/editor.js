// The whole editor. `send` carries a request to Python and gives its reply, by HTTP or through a notebook.

const PATIENCE = 400; // Milliseconds, after which the page shows that it is waiting.
const KEYS = [
  ["Arrows", "Move between nodes or columns, or move a cut or a level"],
  ["Enter", "Go to the node's columns, open one, or make its split"],
  ["Esc", "Go back"],
  ["S", "Split on the column at hand, or else on the best"],
  ["G", "Grow this branch"],
  ["C", "Collapse"],
  ["L", "Lock or unlock"],
  ["N", "Label"],
  ["F", "Find a column"],
  ["+ −", "Zoom"],
  ["Ctrl+Z", "Undo"],
  ["Ctrl+Y", "Redo"],
];

class Editor {
  constructor(host, css, send) {
    Object.assign(this, { send, queue: Promise.resolve() });
    const ask = (request) => this.ask(request);
    const act = (request) => this.act(request);
    this.panel = new Panel({ ask, act, onLeave: () => this.canvas.focus() });
    this.canvas = new Canvas({
      onChoose: (node, isCut) => this.choose(node, isCut),
      onEnter: () => this.whenSettled(() => this.panel.openers[0]?.focus()),
    });
    this.title = html("div", { class: "title" });
    this.measure = html("small", { class: "measure" });
    this.scores = html("dl", { class: "scores" });
    this.undo = button("Undo", () => act({ do: "undo" }), { title: "Ctrl+Z", disabled: true });
    this.redo = button("Redo", () => act({ do: "redo" }), { title: "Ctrl+Shift+Z", disabled: true });
    const grow = button("Grow the rest", () => act({ do: "grow", node: 0 }), { title: "Fill in below every open leaf" });
    const finish = button("Finish", () => this.askToFinish(), { class: "primary" });
    this.message = html("p", { class: "message", role: "alert" });
    this.notes = html("p", { class: "note" });
    this.python = html("pre", { tabindex: 0 });
    this.kept = html("p", { class: "note" });
    this.notices = html("details", { hidden: true });
    this.dialog = html("dialog");
    const copy = button("Copy", () => this.copy());
    const python = html("details", { class: "python" }, html("summary", {}, "The Python that rebuilds this tree"), copy, this.python, this.kept);
    const shortcuts = KEYS.map(([keys, effect]) => html("div", {}, html("dt", {}, html("kbd", {}, keys)), html("dd", {}, effect)));
    this.keys = html("details", {}, html("summary", {}, "Keys"), html("dl", { class: "keys" }, shortcuts));
    this.element = html(
      "div",
      { class: "editor", onkeydown: (event) => this.onKey(event), tabindex: -1 },
      html("div", { class: "bar" }, this.title, html("div", { class: "running" }, this.measure, this.scores), html("div", { class: "actions" }, this.undo, this.redo, grow, finish)),
      html("main", {}, this.canvas.element, this.message, html("footer", {}, this.notes, python, this.notices, this.keys)),
      this.panel.element,
      this.dialog,
    );
    host.attachShadow({ mode: "open" }).append(html("style", {}, css), this.element);
    this.act({ do: "show" });
  }

  say(sentence, isError) {
    this.message.textContent = sentence ?? "";
    this.message.classList.toggle("error", Boolean(isError));
  }

  // Gives nothing if the request failed. Any reply may bring the tree afresh, as when another tab changed it.
  async exchange(request) {
    const { revision, chosen, top } = this.view ?? {};
    const dimming = setTimeout(() => request.do === "preview" || this.element.classList.add("slow"), PATIENCE);
    const reply = await this.send({ revision, chosen, top, room: this.canvas.room, ...request });
    clearTimeout(dimming);
    this.element.classList.remove("slow");
    // A node that was chosen while the request was on its way stays chosen.
    const isMeanwhile = ({ number }) => number === this.view?.chosen && number !== chosen;
    if (reply.view && Object.values(reply.view.nodes).some(isMeanwhile)) reply.view.chosen = this.view.chosen;
    if (reply.view) this.show(reply.view);
    if (reply.error) this.say(reply.error, true);
    return reply.error ? null : reply;
  }

  // Requests wait their turn, so that each is sent with the revision that the one before it left.
  inTurn(work) {
    const done = this.queue.then(work);
    this.queue = done.catch((fault) => this.say(`The page failed, and the fault is its own (${fault}).`, true));
    return done;
  }

  // A question about a tree that has changed since it was asked is dropped.
  ask(request) {
    const { revision } = this.view;
    return this.inTurn(() => (revision === this.view.revision ? this.exchange(request) : null));
  }

  act(request) {
    return this.inTurn(async () => {
      this.element.ariaBusy = true;
      const reply = await this.exchange(request).finally(() => (this.element.ariaBusy = false));
      if (reply && (reply.view || request.do !== "catch_up")) this.say(reply.said);
      if (reply && request.do === "split") this.canvas.focus();
      return reply;
    });
  }

  // A key that is pressed during a step is meant for the page that follows it.
  async whenSettled(action) {
    await this.queue;
    await this.loading;
    action();
  }

  show(view) {
    const root = this.element.getRootNode();
    const focused = root.activeElement;
    this.view = view;
    this.canvas.show(view);
    this.loading = this.panel.load(view.chosen);
    refill(this.title, html("h1", {}, view.title), html("small", {}, view.about));
    const tile = ({ name, figure, below }) => html("div", {}, html("dt", {}, name), html("dd", {}, html("b", {}, figure), html("small", {}, below)));
    refill(this.scores, view.scores.map(tile));
    this.measure.textContent = view.scores.length ? `${view.measure}\nLower is better` : "";
    this.notes.textContent = view.notes;
    this.kept.textContent = view.kept;
    this.python.textContent = view.python;
    this.notices.hidden = !view.notices.length;
    this.notices.open ||= view.has_skipped && view.revision === 0;
    const notices = html("ul", { class: "notices" }, view.notices.map((notice) => html("li", {}, notice)));
    refill(this.notices, html("summary", {}, `Notes on the data and the recipe (${view.notices.length})`), notices);
    this.undo.disabled = !view.can_undo;
    this.redo.disabled = !view.can_redo;
    // A control that has gone, or is now disabled, would take the shortcuts with it.
    this.loading.then(() => {
      const isLost = root.activeElement?.disabled || document.activeElement === document.body;
      if (focused && isLost) this.canvas.focus();
    });
  }

  // A node at which the picture is cut, or one above the picture, needs a new picture.
  choose(node, isCut) {
    const isDrawn = Object.values(this.view.nodes).some(({ number }) => number === node);
    this.say("");
    if (isCut || !isDrawn) return void this.act({ do: "show", chosen: node, top: isCut ? node : 0 });
    this.view.chosen = node;
    this.loading = this.panel.load(node);
  }

  onKey(event) {
    if (this.dialog.open) return;
    const isTyping = event.target.matches('input:not([type="radio"], [type="checkbox"]), select');
    const key = event.key.toLowerCase();
    if (key === "escape") return void (this.panel.close() ?? this.canvas).focus();
    if (isTyping || event.altKey) return;
    if (event.ctrlKey || event.metaKey) {
      if (key !== "z" && key !== "y") return;
      this.act({ do: key === "y" || event.shiftKey ? "redo" : "undo" });
    } else if (key === "?") {
      this.keys.open = !this.keys.open;
    } else if (key === "s") {
      const { target } = event;
      this.whenSettled(() => this.panel.split(target));
    } else if (/^[gclnf]$/.test(key)) {
      this.whenSettled(() => this.panel.press(key));
    } else return;
    event.preventDefault();
  }

  // A notebook that is served without HTTPS has no clipboard.
  async copy() {
    try {
      await navigator.clipboard.writeText(this.python.textContent);
      this.say("The Python is on the clipboard.");
    } catch {
      getSelection().selectAllChildren(this.python);
      this.say("The Python is selected. Press Ctrl+C to copy it.");
    }
  }

  askToFinish() {
    const close = button("Keep editing", () => this.dialog.close());
    const finish = button("Finish", () => this.finish(), { class: "primary", autofocus: true });
    this.dialog.className = "";
    refill(this.dialog, html("h2", {}, "Finish the tree?"), html("p", {}, this.view.before_finishing), html("div", { class: "actions" }, close, finish));
    this.dialog.showModal();
  }

  async finish() {
    this.dialog.close();
    const reply = await this.act({ do: "finish" });
    if (!reply) return;
    const link = ({ what, name, text }) => html("a", { href: URL.createObjectURL(new Blob([text])), download: name }, `Download the ${what}`);
    const report = reply.files.find(({ what }) => what === "report").text;
    this.dialog.className = "finished";
    refill(
      this.dialog,
      html("div", { class: "actions" }, html("p", {}, reply.said), reply.files.map(link), button("Close", () => this.dialog.close())),
      // A link to a part of the report would otherwise lead to the page around it.
      html("iframe", { title: "The report", sandbox: "allow-scripts allow-downloads", srcdoc: report.replace("<head>", '<head><base href="about:srcdoc">') }),
    );
    this.dialog.showModal();
  }
}

// The editor as a page of its own, from a table to the results. Requests go to the server of `cleartree edit`.

const STEPS = { table: "1. Table", columns: "2. Columns", tree: "3. Tree", results: "4. Results" };
const STOPPED = "The editor has stopped. Your steps are in the recipe: run the same command to go on.";

const address = (path, query = {}) => `${path}${location.search}&${new URLSearchParams(query)}`;

async function post(url, body, signal) {
  try {
    const response = await fetch(url, { method: "POST", body, signal });
    return response.ok ? await response.json() : { error: await response.text() };
  } catch {
    return { error: signal?.aborted ? "That was cancelled." : STOPPED };
  }
}

const tell = (request) => post(address("/requests"), JSON.stringify(request));

// Finishing leads to a screen of its own, and not to a dialog.
class PageEditor extends Editor {
  async finish() {
    this.dialog.close();
    const reply = await this.act({ do: "finish" });
    if (reply) page.finished(reply);
  }
}

class Page {
  constructor() {
    Object.assign(this, { screens: {}, pending: 0 });
    this.steps = html("nav", { "aria-label": "Steps" });
    this.folder = html("small", { class: "folder" });
    this.problem = html("p", { class: "message error", role: "alert" });
    this.stage = html("div", { class: "stage" });
    this.step = html("span", { role: "status" });
    this.progress = html("div", { class: "progress", hidden: true }, html("progress", { "aria-label": "Working" }), this.step, button("Cancel", () => this.cancel()));
    const top = html("header", { class: "top" }, html("b", {}, "cleartree"), this.steps, this.folder, button("Quit", () => this.quit()));
    document.body.append(top, this.problem, this.stage, this.progress);
    // A file may be dropped anywhere. Left to itself, the browser would leave the page to show it.
    addEventListener("dragover", (event) => event.preventDefault());
    addEventListener("drop", (event) => {
      event.preventDefault();
      const [file] = event.dataTransfer.files;
      if (file && this.shown === "results") this.results.score(file);
      else if (file) this.openFile(file);
    });
    // Another tab or a text editor may have changed the recipe meanwhile.
    addEventListener("focus", () => this.shown === "tree" && this.editor.act({ do: "catch_up" }));
    this.open({ do: "state" });
  }

  // Work that outlasts one's patience shows its step, and can be cancelled.
  async watched(work) {
    if (!this.pending++) {
      this.watch = setInterval(async () => {
        const { step } = await tell({ do: "progress" });
        this.step.textContent = `${step || "Working"}…`;
        this.progress.hidden = !this.pending;
      }, PATIENCE);
    }
    const reply = await work;
    if (!--this.pending) {
      clearInterval(this.watch);
      this.progress.hidden = true;
    }
    return reply;
  }

  send(request, turn = this.state?.turn) {
    return this.watched(tell({ turn, ...request }));
  }

  async upload(file) {
    if (file.size > this.state.limit.bytes) return { error: this.state.limit.refusal };
    this.uploading = new AbortController();
    return this.watched(post(address("/upload", { name: file.name }), file, this.uploading.signal));
  }

  cancel() {
    this.uploading?.abort();
    tell({ do: "cancel" });
  }

  async openFile(file) {
    const { error, upload } = await this.upload(file);
    if (error) this.problem.textContent = error;
    else this.open({ do: "open", upload });
  }

  async open(request) {
    const reply = await this.send(request);
    if (reply.error) this.problem.textContent = reply.error;
    else this.arrive(reply);
  }

  // Python has opened another table or another piece of work.
  arrive(state) {
    Object.assign(this, { state, setup: state.table && new Setup(this, state), editor: null, results: null });
    this.screens = { table: html("div", { class: "start", role: "main" }), columns: this.setup?.element, tree: state.has_work && html("div") };
    refill(this.stage, Object.values(this.screens));
    refill(this.folder, "Work is kept in ", html("span", { title: state.folder }, state.folder));
    document.title = state.table ? `${state.table} · cleartree` : "cleartree";
    this.show(state.has_work ? "tree" : state.table ? "columns" : "table");
    if (!state.has_work) return;
    const send = async (request) => {
      const reply = await this.send(request, state.turn);
      if (reply.cancelled && request.do !== "catch_up") editor.act({ do: editor.view ? "catch_up" : "show" });
      return reply;
    };
    const editor = (this.editor = new PageEditor(this.screens.tree, document.querySelector("#look").textContent, send));
    const { style } = editor.element;
    style.opacity = 0; // Until it has a tree to show.
    editor.queue.then(() => {
      style.opacity = "";
      if (editor.view) editor.canvas.focus();
    });
  }

  finished(reply) {
    this.screens.results?.remove();
    this.results = new Results(this, reply, this.editor.view.revision);
    this.stage.append((this.screens.results = this.results.element));
    this.show("results");
  }

  show(name) {
    if (name === "results" && !this.editor.view) return;
    // Results are of the tree as it was finished, so one that has changed since must be finished again.
    const isStale = name === "results" && this.results?.revision !== this.editor.view.revision;
    this.shown = isStale ? "tree" : name;
    this.problem.textContent = "";
    for (const [each, screen] of Object.entries(this.screens)) if (screen) screen.hidden = each !== this.shown;
    const step = ([each, words]) =>
      button(words, () => this.show(each), { disabled: !this.screens[each === "results" ? "tree" : each], "aria-current": each === this.shown && "step", "data-key": each });
    keepingFocus(this.steps, () => refill(this.steps, Object.entries(STEPS).map(step)));
    if (isStale) this.editor.askToFinish();
    if (name === "table") this.showStart();
    if (name === "columns" && !this.setup.asked) this.setup.change({});
  }

  async showStart() {
    const { examples, limit, recent = [] } = { ...this.state, ...(await tell({ do: "state" })) };
    const list = (heading, action, items) =>
      html("section", {}, html("h2", {}, heading), html("div", { class: "tiles" }, items.map(([name, title, about]) => tile(title, about, () => this.open({ do: action, name })))));
    const formats = `Excel, CSV, SPSS, Stata, SAS, Parquet and more, up to ${limit.words}. It stays on this computer.`;
    refill(
      this.screens.table,
      html("h1", {}, "From a table to a tree that you can read"),
      dropZone("Drop a table here", formats, (file) => this.openFile(file)),
      recent.length && list("Go on with recent work", "resume", recent),
      list("Or try an example", "example", examples),
    );
  }

  async quit() {
    await tell({ do: "quit" });
    const kept = this.state && html("p", {}, `Your work is in ${this.state.folder}.`);
    this.shown = null;
    refill(document.body, html("div", { class: "start" }, html("h1", {}, "The editor has stopped"), kept, html("p", {}, "You can close this tab.")));
  }
}

const page = new Page();

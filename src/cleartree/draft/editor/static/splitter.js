// One column's split at one node, tried out before it is made. The branches' figures follow each change.

class Splitter {
  constructor(column, { ask, onSplit }) {
    Object.assign(this, { column, ask, onSplit, missing: column.missing, keepBelow: true });
    this.control = new (column.levels ? Levels : Cuts)(column, () => this.changed());
    this.options = html("div", { class: "options" });
    this.outcome = html("div", { class: "branches", "aria-live": "polite" });
    this.effect = html("span", { class: "effect" });
    this.apply = html("button", { class: "primary", title: "Enter" }, column.is_current ? "Change the split" : "Split");
    const onsubmit = async (event) => {
      event.preventDefault();
      if (this.isSent) return;
      this.isSent = true;
      const said = this.loses;
      await this.previewing;
      // A loss that has only just come to light is shown first.
      this.isSent = (!this.loses || this.loses === said) && Boolean(await onSplit(this.request));
    };
    // A handle is no form control, so Enter would do nothing there.
    const onkeydown = (event) => event.key === "Enter" && event.target.matches(".handle") && this.element.requestSubmit();
    this.loss = html("p", { class: "warning", role: "status" });
    const footer = html("div", { class: "apply" }, this.loss, this.effect, this.apply);
    this.element = html("form", { class: "splitter", onsubmit, onkeydown }, this.control.element, this.outcome, this.options, footer);
    this.showOptions();
    this.show(column.preview);
  }

  get request() {
    const { node, name, is_current } = this.column;
    return { node, column: name, ...this.control.arguments, missing: this.missing, keep_below: is_current && this.keepBelow };
  }

  showOptions() {
    const { column, control } = this;
    if (control.branches === 1 && column.missing_rows) this.missing = "alone";
    else if (this.missing >= control.branches) this.missing = null;
    const sides = Array.from({ length: control.branches }, (_, branch) => [branch, `branch ${letterOf(branch)}`]);
    const usual = [null, column.missing_rows ? "the branch that suits them best" : "the larger branch"];
    const choices = [usual, ...sides, ...(column.missing_rows ? [["alone", "a branch of their own"]] : [])];
    const onchange = ({ target }) => this.changed({ keepBelow: target.checked });
    const keep = html("input", { type: "checkbox", checked: this.keepBelow, onchange, "data-key": "keep" });
    refill(
      this.options,
      menu(`Missing values${column.missing_rows && ` (${column.missing_rows})`} go to`, choices, this.missing, (missing) => this.changed({ missing })),
      column.has_splits_below && html("label", { class: "field" }, keep, "Keep the splits below"),
    );
  }

  // Only the latest position matters, so changes that come during a request wait for it and become one.
  changed(settings) {
    Object.assign(this, settings, { isStale: true });
    keepingFocus(this.options, () => this.showOptions());
    if (this.element.ariaBusy !== "true") this.previewing = this.preview();
  }

  async preview() {
    this.element.ariaBusy = true;
    while (this.isStale && this.element.isConnected) {
      this.isStale = false;
      const preview = await this.ask({ do: "preview", ...this.request });
      if (preview) this.show(preview);
    }
    this.element.ariaBusy = false;
  }

  show({ refusal, branches, effect, loses }) {
    this.loses = loses;
    const row = (branch, place) =>
      html(
        "div",
        { class: "branch", title: branch.tooltip },
        html("b", {}, letterOf(place)),
        html("span", { class: "name" }, branch.name),
        html("small", {}, branch.rows),
        outcomeBar(branch),
        html("small", {}, branch.figure),
      );
    refill(this.outcome, refusal ? html("p", { class: "warning" }, refusal) : branches.map(row));
    refill(this.loss, loses).hidden = !loses;
    this.effect.textContent = effect ?? "";
    this.apply.disabled = Boolean(refusal);
  }
}

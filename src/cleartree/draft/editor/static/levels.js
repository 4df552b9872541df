// Moving a column's levels between branches. Each level has a row of radio buttons, one for each branch.

class Levels {
  constructor(column, onChange) {
    Object.assign(this, { column, onChange, others: column.others });
    this.branchOf = new Map(column.at.flatMap((group, branch) => group.map((level) => [level, branch])));
    for (const { level } of column.levels) if (!this.branchOf.has(level)) this.branchOf.set(level, this.others);
    this.element = html("div");
    this.rebuild();
  }

  // The branches that hold some level of this node, in order. The others are left out of the split.
  get used() {
    return [...new Set(this.column.levels.map(({ level }) => this.branchOf.get(level)))].sort((a, b) => a - b);
  }

  get branches() {
    return this.used.length;
  }

  get arguments() {
    const { used } = this;
    if (used.length < 2) return { at: [] };
    const at = used.map((branch) => [...this.branchOf.keys()].filter((level) => this.branchOf.get(level) === branch));
    const others = used.includes(this.others) ? used.indexOf(this.others) : used.length - 1;
    // The last branch need not be spelled out if it takes the rest, which keeps the recipe short.
    return others === used.length - 1 && this.column.kind !== "ordinal" ? { at: at.slice(0, -1) } : { at, others };
  }

  rebuild() {
    const { levels, unlisted } = this.column;
    const { used } = this;
    const offered = used.length < levels.length ? [...used, used.at(-1) + 1] : used;
    const choice = ({ level, name }, branch, place) =>
      html(
        "label",
        { class: place < used.length ? "" : "new", title: place < used.length ? "" : "A new branch" },
        html("input", {
          type: "radio",
          name: `level ${level}`,
          "data-key": `${level} ${branch}`,
          "aria-label": `${name} to branch ${letterOf(place)}`,
          checked: this.branchOf.get(level) === branch,
          onchange: () => this.change(() => this.branchOf.set(level, branch)),
        }),
        html("span", {}, place < used.length ? letterOf(place) : "+"),
      );
    const row = (level) =>
      html(
        "li",
        { title: level.tooltip },
        html("span", { class: "name" }, level.name),
        html("small", {}, level.rows),
        outcomeBar(level),
        html("small", {}, level.figure),
        html("span", { class: "sides", role: "radiogroup" }, offered.map((branch, place) => choice(level, branch, place))),
      );
    const sides = used.map((branch, place) => [branch, `branch ${letterOf(place)}`]);
    const others = used.includes(this.others) ? this.others : used.at(-1);
    const head = html("li", { class: "head" }, html("small", {}, levels.find((level) => level.heading)?.heading), html("small", {}, "branch"));
    const scrolled = this.element.querySelector(".levels")?.scrollTop;
    const list = html("ul", { class: "levels" }, head, levels.map(row));
    refill(
      this.element,
      list,
      unlisted && html("p", { class: "note" }, unlisted),
      used.length > 1 && menu("Any other level goes to", sides, others, (branch) => this.change(() => (this.others = branch))),
    );
    list.scrollTop = scrolled;
  }

  change(edit) {
    edit();
    keepingFocus(this.element, () => this.rebuild());
    this.onChange();
  }
}

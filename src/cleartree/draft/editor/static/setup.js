// A table's columns, and what the tree is for. Every control sets options of `fit`, and Python says what follows.

const TYPES = { numeric: "Numbers", categorical: "Categories", ordinal: "Ordered" };
const ROLES = { target: "the target", event: "the status", entry: "the entry", weight: "weights", frequency: "counts", group: "groups", exposure: "exposure", treatment: "treatment" };
const JOBS = {
  predict: ["Predict it", "An accurate tree, small enough to read", {}],
  find: ["Find nine cases in ten", "Miss few cases, with the fewest false alarms", { min_sensitivity: 0.9 }],
  segments: ["Describe segments", "Groups that differ significantly (CHAID)", { algorithm: "chaid" }],
  time: ["Time to an event", "The target is a time, and some rows are still waiting", {}],
};
const OF_THE_JOB = ["min_sensitivity", "algorithm", "event", "entry", "competing"];
const OF_THE_TARGET = ["positive", "negative", "task", "features", "competing"];
const WITHOUT_CONTROL = { negative: "Other class", task: "Read as", query: "Table", decimal: "Decimal mark" };

const without = (names) => Object.fromEntries(names.map((name) => [name, undefined]));
const atSemicolons = (text) => text.split(";").map((each) => each.trim());
const named = (values) => values.map((value) => [value, value]);

class Setup {
  constructor(page, { table, sheets, options }) {
    Object.assign(this, { page, table, sheets, options, found: { columns: [] }, stop: {}, asked: 0 });
    this.job = "predict";
    this.columns = html("div", { class: "columns", tabindex: -1 });
    this.notes = html("div", { class: "notes", tabindex: 0, role: "region", "aria-label": "Notes on the data" });
    this.form = html("div", { class: "form" });
    this.more = html("details");
    this.launch = html("div", { class: "launch" });
    this.dialog = html("dialog");
    this.element = html("div", { class: "setup", role: "main" }, html("div", { class: "sheet" }, this.columns, this.notes), html("div", { class: "side" }, this.form, this.launch), this.dialog);
  }

  // An option as a list. From the command line, one entry may hold several names.
  list(option) {
    const isName = (entry) => this.found.columns.some(({ name }) => name === entry);
    return [this.options[option] ?? []].flat().flatMap((entry) => (isName(entry) ? [entry] : String(entry).split(",")));
  }

  // Each ordered column's levels, or null where Python finds their order.
  get orders() {
    const { ordinal = {} } = this.options;
    const pair = (entry) => (entry.includes("=") ? [[entry.split("=")[0], entry.split("=")[1].split(",")]] : named(entry.split(",")).map(([name]) => [name, null]));
    return Array.isArray(ordinal) ? Object.fromEntries(ordinal.flatMap(pair)) : ordinal;
  }

  roleOf(name) {
    return Object.keys(ROLES).find((role) => this.list(role).includes(name));
  }

  async change(changes) {
    const isSet = ([, value]) => value != null && value !== "" && !(typeof value === "object" && !Object.keys(value).length);
    const options = (this.options = Object.fromEntries(Object.entries({ ...this.options, ...changes }).filter(isSet)));
    const turn = ++this.asked;
    if (options.event) this.job = "time";
    else if (options.min_sensitivity) this.job = "find";
    else if (options.algorithm === "chaid") this.job = "segments";
    this.element.ariaBusy = true;
    const reply = await this.page.send({ do: "columns", options });
    // A question about the target should not hide the columns.
    const isBlank = !reply.columns && !reply.cancelled && options.target && !this.found.columns.length;
    const found = isBlank ? await this.page.send({ do: "columns", options: { ...options, ...without([...Object.keys(ROLES), ...OF_THE_TARGET, ...OF_THE_JOB, "control", "better"]) } }) : reply;
    // Rebuilding the controls would lose a click, an open menu or typing that is under way.
    while (this.element.querySelector(":is(:active, select:open, .typing:focus)")) await new Promise((go) => setTimeout(go, 100));
    if (turn !== this.asked) return;
    this.found = found.columns ? found : { ...this.found, task: null, positive: null, notices: [] };
    this.settle(reply);
  }

  settle(reply) {
    this.stop = reply;
    this.element.ariaBusy = false;
    keepingFocus(this.element, () => this.rebuild());
  }

  async start(grown) {
    this.asked++;
    this.element.ariaBusy = true;
    for (const each of this.launch.querySelectorAll("button")) each.disabled = true;
    const reply = await this.page.send({ do: "start", options: this.options, grown });
    if (reply.has_work) this.page.arrive(reply);
    else this.settle(reply);
  }

  // A column has one part at a time, and one that has a part is not left out.
  assign(role, name, others = {}) {
    const rest = (option) => this.list(option).filter((each) => each !== name);
    const former = Object.keys(ROLES).filter((each) => this.options[each] === name);
    const dependent = { target: OF_THE_TARGET, event: OF_THE_TARGET, treatment: ["control", "better"] }[role] ?? [];
    const orphans = (role === "event" && !name) || former.includes("event") ? ["entry"] : [];
    this.change({ ...without([...former, ...dependent, ...orphans, "features"]), drop: rest("drop"), [role]: name, ...others });
  }

  use(name, isUsed) {
    const [drop, features] = ["drop", "features"].map((option) => this.list(option).filter((each) => each !== name));
    if (!isUsed) return this.change({ drop: [...drop, name], features });
    if (this.list("drop").includes(name) && !features.length) return this.change({ drop });
    // Only a list of all the columns to use overrules Python's reason for leaving one out.
    const used = this.found.columns.filter((each) => each.type !== "ignored" && !this.roleOf(each.name) && !drop.includes(each.name));
    this.change({ drop, features: [...used.map((each) => each.name), name] });
  }

  async retype(column, chosen, order = null) {
    const { name } = column;
    const { [name]: _, ...orders } = this.orders;
    const listing = (option) => [...this.list(option).filter((each) => each !== name), ...(chosen === option ? [name] : [])];
    const ordinal = chosen === "ordinal" ? { ...orders, [name]: order } : orders;
    // A target of two numbers is read as classes whatever its type, unless the task says otherwise.
    const task = chosen === "numeric" && this.found.task === "classification" ? "regression" : undefined;
    const ofTarget = this.roleOf(name) === "target" ? { ...without(["positive", "negative"]), task } : {};
    const asked = this.stop.question;
    await this.change({ numeric: listing("numeric"), categorical: listing("categorical"), ordinal, ...ofTarget });
    // Python knows the usual scales, and asks about any other.
    if (chosen === "ordinal" && !order && this.stop.question && !asked && column.levels.length) this.askOrder(column);
  }

  askOrder(column) {
    const order = [...column.levels];
    const list = html("ol", { class: "order" });
    const move = (from, to) => {
      if (to >= 0 && to < order.length) order.splice(to, 0, ...order.splice(from, 1));
      keepingFocus(list, draw);
    };
    const mover = (level, at, sign, step, way) => button(sign, () => move(at, at + step), { "aria-label": `Move ${level} ${way}`, "data-key": `${way} ${level}` });
    const draw = () => refill(list, order.map((level, at) => html("li", {}, html("span", {}, level), mover(level, at, "↑", -1, "up"), mover(level, at, "↓", 1, "down"))));
    draw();
    const actions = html("div", { class: "actions" }, button("Cancel", () => this.dialog.close()), button("Use this order", () => this.dialog.close("accepted"), { class: "primary" }));
    refill(this.dialog, html("h2", {}, `Put ${column.name} in order, lowest first`), list, actions);
    this.dialog.returnValue = "";
    this.dialog.onclose = () => {
      if (this.dialog.returnValue) this.retype(column, "ordinal", order);
      else if (column.type !== "ordinal") this.retype(column, null);
    };
    this.dialog.showModal();
  }

  row(column) {
    const { name, type, missing, summary } = column;
    const role = this.roleOf(name);
    const isIgnored = type === "ignored";
    const tick = html("input", { type: "checkbox", checked: !isIgnored, "aria-label": `Use ${name}`, "data-key": `use ${name}`, onchange: ({ target }) => this.use(name, target.checked) });
    const types = menu(`Type of ${name}`, Object.entries(type in TYPES ? TYPES : { [type]: isIgnored ? "" : "Dates", ...TYPES }), type, (chosen) => this.retype(column, chosen));
    const hasType = role ? role === "target" : !this.list("drop").includes(name);
    const reorder = button("⇅", () => this.askOrder(column), { "aria-label": `Change the order of ${name}`, title: "Change the order" });
    const asTarget = button(name, () => this.assign("target", name), { class: "name", title: "Make this the target", "data-key": `target ${name}` });
    return html(
      "tr",
      { class: role === "target" ? "target" : isIgnored && !role && "ignored" },
      html("td", {}, !role && tick),
      html("th", { scope: "row" }, asTarget, role && html("em", {}, ROLES[role])),
      html("td", {}, hasType && html("div", { class: "actions" }, types, type === "ordinal" && column.levels.length && reorder)),
      html("td", {}, missing),
      html("td", { title: summary }, isIgnored ? !role && `Left out${this.list("drop").includes(name) ? "" : `: ${summary}`}` : summary),
    );
  }

  rebuild() {
    const { options, found, job, stop } = this;
    const names = found.columns.map(({ name }) => name);
    const levelsOf = (role) => found.columns.find(({ name }) => this.list(role).includes(name))?.levels ?? [];
    const pick = (label, option, values, blank, onChoice = (value) => this.change({ [option]: value })) => {
      const chosen = options[option] === undefined ? undefined : [options[option]].flat().join(", ");
      return menu(label, [[undefined, blank], ...named([...new Set([...values, chosen])].filter((each) => each !== undefined))], chosen, onChoice);
    };
    const column = (label, role, blank = "none") => {
      const others = role === "target" ? names : names.filter((name) => this.roleOf(name) !== "target");
      return pick(label, role, others, blank, (name) => this.assign(role, name));
    };
    const typed = (label, option, placeholder, read = (text) => text, attributes = {}) => {
      const oninput = ({ target }) => target.classList.add("typing");
      const onchange = ({ target }) => {
        target.classList.remove("typing");
        this.change({ [option]: target.value ? read(target.value) : undefined });
      };
      const value = [options[option] ?? []].flat().join("; ");
      return html("label", { class: "field" }, label, html("input", { value, placeholder, oninput, onchange, "data-key": label, ...attributes }));
    };
    const whole = (label, option, placeholder, min) => typed(label, option, placeholder, Number, { type: "number", min });
    const explained = (control, words) => [control, html("small", {}, words)];

    const heads = ["Use", "Column", "Type", "Missing", "Levels or range"].map((words) => html("th", { scope: "col" }, words));
    const onSheet = (sheet) => {
      Object.assign(this, { options: {}, job: "predict", found: { columns: [] } });
      this.change({ sheet });
    };
    refill(
      this.columns,
      html("div", { class: "heading" }, html("h1", {}, this.table), html("small", {}, found.about), this.sheets.length > 1 && pick("Sheet", "sheet", this.sheets, "the first with a table", onSheet)),
      names.length && html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, found.columns.map((each) => this.row(each)))),
    );
    refill(this.notes, noticeList(found.notices));

    const classes = job === "time" ? [] : levelsOf("target");
    const isAmount = Boolean(found.task) && !classes.length && job !== "time";
    const unsuited = { find: isAmount && "For a target of categories", time: classes.length && found.task && "For a target that is a time" };
    const jobs = Object.entries(JOBS).map(([each, [title, about, own]]) => {
      const onchange = () => {
        const ofEvent = options.event || each === "time" ? without(OF_THE_TARGET) : {};
        this.job = each;
        this.change({ ...without(OF_THE_JOB), ...ofEvent, ...own });
      };
      const disabled = each !== job && Boolean(unsuited[each]);
      const radio = html("input", { type: "radio", name: "job", checked: each === job, disabled, onchange, "data-key": `job ${each}` });
      return html("label", { class: "job" }, radio, html("b", {}, title), html("small", {}, disabled ? unsuited[each] : about));
    });
    const shares = [...new Set([0.8, 0.9, 0.95, 0.99, options.min_sensitivity])].sort().map((share) => [share, `${+(100 * share).toFixed(2)}% of the cases`]);
    const answers = Object.entries(WITHOUT_CONTROL).filter(([option]) => option in options);
    refill(
      this.more,
      html("summary", {}, "More options"),
      whole("Most leaves", "max_leaf_nodes", "as many as pay", 2),
      whole("Hide counts below", "min_cell", "hide none", 1),
      pick("Test on the latest", "test_latest", names, "no, on random rows"),
      explained(column("Exposure", "exposure"), "The target is a count over this time at risk"),
      explained(column("Treatment", "treatment"), "The arms of a trial, to find whom it helps"),
      options.treatment && pick("Control arm", "control", levelsOf("treatment"), "found from the names"),
      options.treatment && pick("Better is", "better", ["higher", "lower"], "not said"),
      typed("Also means missing", "na", "such as -9; age=99", atSemicolons),
      menu("First row", [[undefined, "found from the file"], [true, "names the columns"], [false, "is data"]], options.header, (header) => this.change({ header })),
      typed("Separator", "sep", "found from the file"),
      typed("Encoding", "encoding", "found from the file"),
      typed("Date format", "date_format", "such as %d/%m/%Y"),
    );
    refill(
      this.form,
      html("h2", {}, "What should the tree explain?"),
      column("Target", "target", "choose a column"),
      classes.length && pick("Cases of interest", "positive", classes, options.positive || !found.positive ? (classes.length > 2 ? "all classes alike" : "found from the data") : found.positive),
      html("h2", { id: "job" }, "What is the job?"),
      html("div", { role: "radiogroup", "aria-labelledby": "job" }, jobs),
      job === "find" && menu("Find at least", shares, options.min_sensitivity, (share) => this.change({ min_sensitivity: share })),
      job === "time" && explained(column("Status", "event", "choose a column"), "Whether the time ended in the event"),
      options.event && [pick("The event", "positive", levelsOf("event"), "found from the data"), column("Time of entry", "entry", "all from time 0")],
      options.event && typed("Competing events", "competing", "found from the data", atSemicolons),
      html("h2", {}, "What does a row stand for?"),
      column("Weights", "weight", "none: rows count alike"),
      column("Counts of people", "frequency", "none: a row is one"),
      column("Groups", "group", "found, if rows belong together"),
      html("ul", { class: "chips" }, answers.map(([option, words]) => html("li", {}, `${words}: ${options[option]}`, button("×", () => this.change(without([option])), { "aria-label": `Take back ${words}` })))),
      this.more,
    );

    const lacking = !options.target
      ? "Choose the target to go on."
      : job === "time" && !options.event
        ? "Choose the column that has the status."
        : job === "find" && classes.length > 2 && !options.positive && "Choose the cases of interest.";
    const disabled = Boolean(lacking || stop.question || (stop.error && !stop.cancelled));
    const onAnswer = (next) => this.change(next);
    refill(
      this.launch,
      obstacle(stop, onAnswer) || (lacking && html("p", { class: "note" }, lacking)),
      html(
        "div",
        { class: "actions" },
        button("Start from the automatic tree", () => this.start(true), { class: "primary", disabled, "data-key": "grown" }),
        button("Start from one leaf", () => this.start(false), { disabled, "data-key": "leaf" }),
      ),
      this.page.state.has_work && html("small", {}, "This begins new work. The present tree stays saved."),
    );
  }
}

// The finished tree: its report, its downloads, and other tables scored by it.

function tile(title, about, onclick) {
  return button([html("b", {}, title), html("small", {}, about)], onclick, { class: "tile" });
}

function dropZone(heading, about, onFile) {
  const onchange = ({ target }) => {
    if (target.files.length) onFile(target.files[0]);
    target.value = ""; // So that the same file can be chosen again, once it is mended.
  };
  const input = html("input", { type: "file", hidden: true, onchange });
  return html("div", { class: "drop" }, html("b", {}, heading), button("Choose a file", () => input.click(), { class: "primary" }), html("small", {}, about), input);
}

// What stands in the way: a question with a button for each answer, or an error.
function obstacle({ error, question, choices, otherwise }, onAnswer) {
  if (!question) return error && html("p", { class: "message error", role: "alert" }, error);
  const buttons = choices.map(({ label, options }) => button(label, () => onAnswer(options)));
  return html("div", { class: "question", role: "alert" }, html("p", {}, `${question} ${otherwise}`), html("div", { class: "actions" }, buttons));
}

const noticeList = (notices = []) => notices.length && html("ul", { class: "notices" }, notices.map((notice) => html("li", {}, notice)));

class Results {
  constructor(page, { downloads, report, command, python }, revision) {
    Object.assign(this, { page, report, revision });
    this.frame = html("iframe", { title: "The report", sandbox: "allow-scripts allow-downloads" });
    this.whose = html("p", { class: "message" });
    this.said = html("div");
    this.scored = html("div", { class: "scored" });
    const code = (heading, text) => {
      const copy = button("Copy", () => navigator.clipboard.writeText(text).then(() => (copy.textContent = "Copied")));
      return html("details", { class: "code" }, html("summary", {}, heading), html("pre", { tabindex: 0 }, text), copy);
    };
    this.element = html(
      "div",
      { class: "results", role: "main" },
      html("div", { class: "report" }, this.whose, this.frame),
      html(
        "div",
        { class: "side" },
        html("h2", {}, "Download"),
        html("div", { class: "tiles" }, downloads.map(([what, about]) => tile(what, about, () => this.download(what)))),
        this.said,
        html("h2", {}, "Use it on other rows"),
        dropZone("Drop another table", "You get it back with the tree's answers. If it has the outcome, the tree is also tested on it.", (file) => this.score(file)),
        this.scored,
        html("h2", {}, "Repeat this work"),
        code("The command", command),
        code("The Python", python),
      ),
    );
    this.showReport(report);
  }

  showReport(report, table) {
    // A link to a part of the report would otherwise lead to the page around it.
    this.frame.srcdoc = report.replace("<head>", '<head><base href="about:srcdoc">');
    const link = () => html("a", { href: URL.createObjectURL(new Blob([report])), download: `${table}.report.html` }, "Download it");
    refill(this.whose, table && [html("span", {}, `This report tests the tree on ${table}.`), link(), button("Back to the tree's own report", () => this.showReport(this.report))]);
  }

  save(file) {
    html("a", { href: address("/download", { file }), download: true }).click();
  }

  async download(what) {
    const reply = await this.page.send({ do: "download", what });
    refill(this.said, obstacle(reply), noticeList(reply.notices));
    if (reply.file) this.save(reply.file);
  }

  async score(file) {
    const { error, upload, sheets } = await this.page.upload(file);
    const attempt = async (options) => {
      const reply = error ? { error } : await this.page.send({ do: "score", upload, options });
      refill(
        this.scored,
        sheets?.length > 1 && menu("Sheet", [[undefined, "the first with a table"], ...sheets.map((each) => [each, each])], options.sheet, (sheet) => attempt({ sheet })),
        obstacle(reply, attempt),
        reply.file && tile(`Download ${reply.name}`, "Its own columns, and then the tree's answers", () => this.save(reply.file)),
        noticeList(reply.notices),
      );
      this.scored.querySelector("button")?.focus();
      this.showReport(reply.report ?? this.report, reply.report && file.name);
    };
    await attempt({});
  }
}

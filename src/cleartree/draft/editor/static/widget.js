// The editor in a notebook, where requests travel as the widget's messages.

export default {
  render({ model, el }) {
    const waiting = new Map();
    const onReply = ({ id, reply }) => {
      waiting.get(id)?.(reply);
      waiting.delete(id);
    };
    const send = (request) =>
      new Promise((resolve) => {
        const id = Math.random();
        waiting.set(id, resolve);
        model.send({ id, request });
      });
    // The attribute stops JupyterLab from taking keys for its own shortcuts.
    const host = html("div", { class: "cleartree-editor", "data-lm-suppress-shortcuts": "true", style: { height: "720px" } });
    host.addEventListener("keydown", (event) => event.stopPropagation());
    el.append(host);
    model.on("msg:custom", onReply);
    const editor = new Editor(host, model.get("look"), send);
    // A cell, or another view of the same draft, has changed it.
    model.on("change:revision", () => editor.queue.then(() => editor.view?.revision < model.get("revision") && editor.act({ do: "catch_up" })));
  },
};

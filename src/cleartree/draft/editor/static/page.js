// The editor as a page of its own, where requests go to the server that `cleartree edit` started.

async function send(request) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(`/requests${location.search}`, { method: "POST", headers, body: JSON.stringify(request) });
    return response.ok ? await response.json() : { error: await response.text() };
  } catch {
    return { error: "The editor has stopped. Your steps are in the recipe: run the same command to go on." };
  }
}

const editor = new Editor(document.body, document.querySelector("template").content.textContent, send);
editor.queue.then(() => editor.view && editor.canvas.focus());
// Another tab or a text editor may have changed the recipe meanwhile.
addEventListener("focus", () => editor.act({ do: "catch_up" }));

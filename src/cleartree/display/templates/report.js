const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const packed of all('script[type="application/zlib"]')) {
  const bytes = Uint8Array.from(atob(packed.textContent), (letter) => letter.charCodeAt(0));
  packed.outerHTML = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}
for (const element of all("[data-needs-script]")) element.hidden = false;

// Paper cannot be unfolded.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = all("details:not([open], #arithmetic, .breakdown)");
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});

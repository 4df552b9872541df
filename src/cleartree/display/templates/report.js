const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

async function unpack(packed) {
  const letters = atob(packed.textContent);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at); // Far quicker than Uint8Array.from.
  packed.outerHTML = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).text();
}

await Promise.all(all('script[type="application/zlib"]').map(unpack));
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

// The table of rules: sorting, and showing all of a long one.
function sortRules(table, heading) {
  const body = table.tBodies[0];
  const isText = !body.rows[0].cells[heading.cellIndex].hasAttribute("data-key");
  const was = heading.getAttribute("aria-sort");
  const ascending = was ? was === "descending" : isText || heading.cellIndex === 0;
  one("[aria-sort]", table)?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: isText ? cell.firstChild.textContent : Number(cell.dataset.key) };
  });
  const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  // Hidden and undefined figures go last either way.
  keyed.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || compare(a.key, b.key) * (ascending ? 1 : -1) || 0);
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

function connectRules(table) {
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.onclick = () => sortRules(table, heading);
    heading.append(button);
  }
  const more = one("#all-rules");
  more.hidden = !table.matches(".short");
  more.onclick = () => {
    const next = all(":scope > tbody > tr > th", table).find((cell) => !cell.offsetParent);
    table.classList.remove("short");
    (one("a", next) ?? Object.assign(next, { tabIndex: -1 })).focus();
    more.hidden = true;
  };
}

connectRules(one(".rules"));

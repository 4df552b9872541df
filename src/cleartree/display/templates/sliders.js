// Both sliders only show what the library worked out for each stop.
const dataOf = (section) => JSON.parse(one('script[type="application/json"]', section).textContent);

function say(section, words, value) {
  one("output", section).textContent = words;
  one("input", section).setAttribute("aria-valuetext", words);
  for (const blank of all("var", section)) blank.textContent = value;
}

function connectCutoff(section) {
  const { stops, risks, flagged, answers } = dataOf(section);
  const [slider, saved] = [one("input", section), new Set(flagged)];
  const isMoved = () => slider.value !== slider.defaultValue;
  const isFlagged = (node) => (isMoved() ? risks[node] >= Number(stops[slider.value].cutoff || Infinity) : saved.has(node));
  const answerOf = (node) => answers[isFlagged(node) ? 0 : 1];

  function mark(element, node) {
    element.classList.toggle("flagged", isFlagged(node));
    element.classList.toggle("changed", isFlagged(node) !== saved.has(node));
  }

  onPicture = () => {
    for (const end of all("#tree :is(.leaf, .cut)")) mark(end, numberOf(end));
    one(".warning", panel)?.remove();
    if (chosen === undefined || !nodeNumbered(chosen)?.matches(".changed")) return;
    const warning = Object.assign(document.createElement("p"), { className: "warning" });
    warning.textContent = `At the cutoff on trial, the answer here is ${answerOf(chosen)}. What follows is the saved tree.`;
    one("div", panel).prepend(warning);
  };

  function update() {
    const stop = stops[slider.value];
    say(section, stop.words, stop.cutoff);
    one("#keep-cutoff").hidden = !stop.cutoff;
    all(".matrix td", section).forEach((cell, at) => {
      [one("b", cell).textContent, cell.style.cssText] = stop.cells[at];
    });
    all(".figures li", section).forEach((row, at) => {
      const [value, interval, gauge] = stop.figures[at];
      one("b", row).textContent = value;
      one("small", row).textContent = interval;
      one(".gauge", row).setAttribute("style", gauge);
    });
    all("#strip rect").forEach((bar, at) => bar.classList.toggle("flagged", at < stop.leaves));
    for (const row of all(".rules [data-leaf]")) {
      mark(row, Number(row.dataset.leaf));
      one(".answer", row).textContent = answerOf(Number(row.dataset.leaf));
    }
    for (const row of all("#forest .estimate")) mark(row, numberOf(row));
    // The keys change the height of the page above the slider, which must stay under the reader's hand.
    const top = slider.getBoundingClientRect().top;
    one("#key-changed").hidden = one("#rules-changed").hidden = !isMoved();
    scrollBy(0, slider.getBoundingClientRect().top - top);
    onPicture();
  }

  slider.addEventListener("input", update);
  one("#reset").onclick = () => {
    slider.value = slider.defaultValue;
    update();
  };
  update();
}

function connectSizes(section) {
  const [choices, slider] = [dataOf(section), one("input", section)];
  const ring = drawn("circle", { class: "choice", r: 8 });
  one("svg", section).append(ring);
  one("figcaption", section).append(" The ring is the size that you chose.");
  function update() {
    const { words, leaves, x, y } = choices[slider.value];
    say(section, words, leaves);
    ring.setAttribute("cx", x);
    ring.setAttribute("cy", y);
  }
  slider.addEventListener("input", update);
  update();
}

if (one("#cutoff")) connectCutoff(one("#cutoff"));
if (one("#size")) connectSizes(one("#sizes"));

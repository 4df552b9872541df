// Cutting a column of numbers or dates. Across the chart run the node's rows in order of the column,
// so a bar is as wide as its rows and a skewed column needs no special scale.

const CHART = { width: 400, bars: 84, gains: 38, top: 16, gap: 18, axis: 18 };

class Cuts {
  constructor(column, onChange) {
    Object.assign(this, { column, onChange, cuts: [...column.at] });
    this.handles = svg("g");
    this.fields = html("div", { class: "cuts" });
    this.chart = this.drawChart();
    const key = html("p", { class: "note" }, "Bars are as wide as their rows. The line is a cut's gain.");
    this.element = html("div", {}, this.chart, key, this.fields);
    this.rebuild();
  }

  get branches() {
    return this.cuts.length + 1;
  }

  get arguments() {
    return { at: this.cuts };
  }

  drawChart() {
    const { bins, stops } = this.column;
    const { width, bars, gains, top, gap, axis } = CHART;
    const floor = top + bars + gap + gains;
    const bar = (bin) => {
      let y = top + bars;
      const [x, wide] = [bin.from * width, Math.max(0.5, (bin.to - bin.from) * width - 1)];
      const parts = bin.stripes.map(([share, fill]) => svg("rect", { x, y: (y -= share * bars), width: wide, height: share * bars, fill }));
      const hasRoom = wide > 5.4 * bin.figure.length;
      const figure = hasRoom && svg("text", { class: "figure", x: x + wide / 2, y: top + bars + 11 }, bin.figure);
      return svg("g", {}, parts, figure, svg("title", {}, bin.tooltip));
    };
    const points = stops.map((stop) => `${stop.share * width},${floor - stop.gain * gains}`);
    let taken = -Infinity;
    const ticks = bins.slice(0, -1).map((bin) => {
      const [x, room] = [bin.to * width, 3.3 * bin.end.length + 4];
      if (x - room < Math.max(0, taken) || x + room > width) return null;
      taken = x + room;
      return [svg("line", { class: "axis", x1: x, x2: x, y1: floor, y2: floor + 4 }), svg("text", { x, y: floor + 15 }, bin.end)];
    });
    return svg(
      "svg",
      {
        class: "along",
        viewBox: `0 0 ${width} ${floor + axis}`,
        onpointerdown: (event) => this.grab(event),
        onpointermove: (event) => this.chart.hasPointerCapture(event.pointerId) && this.moveTo(this.held, this.stopUnder(event)),
      },
      bins.map(bar),
      stops.length > 0 && [
        svg("polygon", { class: "gains", points: [`${stops[0].share * width},${floor}`, ...points, `${stops.at(-1).share * width},${floor}`].join(" ") }),
        svg("polyline", { class: "gains", points: points.join(" ") }),
      ],
      svg("line", { class: "axis", x1: 0, x2: width, y1: floor, y2: floor }),
      ticks,
      this.handles,
    );
  }

  rebuild() {
    const { top, bars, gap, gains } = CHART;
    const handle = (_, place) =>
      svg(
        "g",
        { class: "handle", tabindex: 0, role: "slider", "aria-label": `Cut ${place + 1}`, onkeydown: (event) => this.onKey(event, place) },
        svg("line", { y1: top - 4, y2: top + bars + gap + gains }),
        svg("circle", { cy: top - 8, r: 7 }),
      );
    const field = (_, place) =>
      html(
        "span",
        { class: "cut" },
        html("input", {
          "aria-label": `Cut ${place + 1}`,
          size: Math.max(5, String(this.cuts[place]).length),
          oninput: ({ target }) => this.setCut(place, target.value, target),
        }),
        button("×", () => this.reshape(this.cuts.toSpliced(place, 1)), { "aria-label": `Remove cut ${place + 1}` }),
      );
    refill(this.handles, this.cuts.map(handle));
    const add = button("Add a cut", () => this.add(), { disabled: this.column.stops.length <= this.cuts.length });
    refill(this.fields, this.cuts.length > 0 && html("span", { class: "field" }, "Cut at"), this.cuts.map(field), add);
    this.place();
  }

  place(typing) {
    const inputs = this.fields.querySelectorAll("input");
    this.cuts.forEach((cut, place) => {
      const [handle, share] = [this.handles.children[place], this.shareOf(cut)];
      handle.setAttribute("transform", `translate(${share * CHART.width})`);
      Object.assign(handle, { ariaValueText: cut, ariaValueNow: Math.round(100 * share) });
      if (inputs[place] !== typing) inputs[place].value = cut;
    });
  }

  // Dates are ISO text, which sorts as they do.
  stopOf(cut) {
    return this.column.stops.findLastIndex((stop) => stop.low <= (this.column.kind === "date" ? cut : Number(cut)));
  }

  shareOf(cut) {
    return this.column.stops[this.stopOf(cut)]?.share ?? 0;
  }

  nearest(share, stops = this.column.stops) {
    return stops.reduce((best, stop) => (Math.abs(stop.share - share) < Math.abs(best.share - share) ? stop : best));
  }

  stopUnder({ clientX }) {
    const box = this.chart.getBoundingClientRect();
    return this.nearest((clientX - box.left) / box.width);
  }

  grab(event) {
    if (!this.column.stops.length) return;
    event.preventDefault();
    const stop = this.stopUnder(event);
    if (!this.cuts.length) this.reshape([stop.at]);
    const distances = this.cuts.map((cut) => Math.abs(this.shareOf(cut) - stop.share));
    this.held = distances.indexOf(Math.min(...distances));
    this.handles.children[this.held].focus({ preventScroll: true });
    this.chart.setPointerCapture(event.pointerId);
    this.moveTo(this.held, stop);
  }

  onKey(event, place) {
    const { stops } = this.column;
    const far = Math.ceil(stops.length / 10);
    const step = { ArrowLeft: -1, ArrowRight: 1, PageDown: -far, PageUp: far, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    this.moveTo(place, stops[Math.min(stops.length - 1, Math.max(0, this.stopOf(this.cuts[place]) + step))]);
  }

  moveTo(place, stop) {
    if (stop && !this.cuts.includes(stop.at)) this.setCut(place, stop.at);
  }

  setCut(place, cut, typing) {
    this.cuts[place] = cut;
    this.place(typing);
    this.onChange();
  }

  // A new cut halves the widest branch.
  add() {
    const ends = [0, ...this.cuts.map((cut) => this.shareOf(cut)), 1].sort((a, b) => a - b);
    const widths = ends.slice(1).map((end, at) => end - ends[at]);
    const widest = widths.indexOf(Math.max(...widths));
    const free = this.column.stops.filter((stop) => !ends.includes(stop.share));
    const { at } = this.nearest(ends[widest] + widths[widest] / 2, free);
    this.reshape([...this.cuts, at].sort((a, b) => this.shareOf(a) - this.shareOf(b)));
    this.fields.querySelectorAll("input")[this.cuts.indexOf(at)].select();
  }

  reshape(cuts) {
    this.cuts = cuts;
    this.rebuild();
    (this.fields.querySelector("input") ?? this.fields.lastChild).focus();
    this.onChange();
  }
}

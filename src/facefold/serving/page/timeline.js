// How each face's probabilities run through a video: a strip for each, stacked by label.

import { element } from "./dom.js";
import { clock } from "./wording.js";

const STEPS = 600; // Across the whole video, so that memory does not grow with its length.
const HEIGHT = 40;
const MOST_FACES = 8;
const REDRAW = 500; // Milliseconds, while it is being read.

export class Timeline {
  #strips = element("div", { className: "strips" });
  #rest = element("span");
  #tracks = new Map(); // Each has its `frames`, and by step the `sums` of its probabilities.
  #model;
  #duration;
  #seek;
  #drawn = -Infinity;

  constructor(model, duration, seek) {
    this.#model = model;
    this.#duration = duration;
    this.#seek = seek;
    const ends = [element("span", {}, "0"), this.#rest, element("span", {}, clock(duration))];
    this.element = element(
      "figure",
      { className: "timeline", ariaLabel: "Expressions over time", hidden: true },
      this.#strips,
      element("div", { className: "axis" }, ...ends),
      legend(model),
    );
  }

  get tracks() {
    return this.#tracks.size;
  }

  add(frames) {
    for (const frame of frames) this.#count(frame);
    if (performance.now() - this.#drawn > REDRAW) this.draw();
  }

  point(time) {
    this.element.style.setProperty("--now", `${100 * Math.min(1, time / this.#duration)}%`);
  }

  // A frame fills each step until the next one is shown.
  #count({ time, until, faces }) {
    const stepAt = (seconds) => Math.floor((STEPS * seconds) / this.#duration);
    const first = stepAt(time);
    const last = Math.max(first, stepAt(until) - 1);
    for (const face of faces) {
      const track = this.#tracks.get(face.track) ?? { frames: 0, sums: new Map() };
      const shares = this.#model.labels.map((label) => face.probabilities[label]);
      for (let step = first; step <= last; step++) {
        track.sums.set(step, added(shares, track.sums.get(step)));
      }
      track.frames++;
      this.#tracks.set(face.track, track);
    }
  }

  draw() {
    const longest = [...this.#tracks].sort(([, a], [, b]) => b.frames - a.frames);
    const shown = longest.slice(0, MOST_FACES).sort(([a], [b]) => a - b);
    const strips = shown.flatMap(([number, { sums }]) => this.#strip(number, sums));
    this.#strips.replaceChildren(...strips);
    const some = `The ${shown.length} faces seen longest, of ${longest.length}`;
    this.#rest.textContent = shown.length < longest.length ? some : "";
    this.element.hidden = !shown.length;
    this.#drawn = performance.now();
  }

  #strip(number, sums) {
    const { labels, colours } = this.#model;
    const canvas = element("canvas", { width: STEPS, height: HEIGHT, role: "img" });
    const pen = canvas.getContext("2d");
    for (const [step, values] of sums) {
      const total = values.reduce((a, b) => a + b);
      let bottom = HEIGHT;
      values.forEach((value, index) => {
        pen.fillStyle = colours[index];
        pen.fillRect(step, 0, 1, bottom); // The next label paints over all but this one's share.
        bottom -= (HEIGHT * value) / total;
      });
    }
    const totals = [...sums.values()].reduce(added);
    canvas.ariaLabel = `Mostly ${labels[totals.indexOf(Math.max(...totals))]}`;
    canvas.onpointerdown = ({ offsetX }) => {
      this.#seek((this.#duration * offsetX) / canvas.clientWidth);
    };
    return [element("span", {}, `Face ${number}`), element("div", { className: "strip" }, canvas)];
  }
}

const added = (values, others) => values.map((value, index) => value + (others?.[index] ?? 0));

function legend({ labels, colourOf }) {
  const entries = labels.map((label) => {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = colourOf(label);
    return element("li", {}, swatch, label);
  });
  return element("ul", { className: "legend" }, ...entries);
}

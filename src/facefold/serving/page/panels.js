// A panel for each face: its image, and its probabilities with the likeliest first.

import { element } from "./dom.js";
import { percent } from "./wording.js";

const PORTRAIT = 96; // Pixels.
const INSET = 0.08; // Of a box, to leave out its outline.
const LEAST_INSET = 4; // Pixels. The outline of a small box is no thinner.

export class Panels {
  // It scrolls where faces are many, so the keyboard must reach it.
  element = element("div", { className: "faces", role: "group", ariaLabel: "Faces", tabIndex: 0 });
  #model;
  #byTrack = new Map();

  constructor(model) {
    this.#model = model;
  }

  // `image` is anything that a canvas draws, at `zoom` times the size of the boxes.
  show(faces, image, zoom = { x: 1, y: 1 }) {
    const panels = new Map();
    for (const face of faces) {
      const panel = this.#byTrack.get(face.track) ?? emptyPanel();
      panel.heading.textContent = `Face ${face.track}: ${face.label}`;
      panel.bars.replaceChildren(...this.#bars(face));
      drawPortrait(panel.portrait, image, face.box, zoom);
      panels.set(face.track, panel);
    }
    this.#byTrack = panels;
    this.element.replaceChildren(...[...panels.values()].map((panel) => panel.section));
  }

  #bars(face) {
    const likeliestFirst = Object.entries(face.probabilities).sort((a, b) => b[1] - a[1]);
    return likeliestFirst.map(([label, share]) => {
      const bar = element("span", { className: "bar" });
      bar.style.width = `${100 * share}%`;
      bar.style.background = this.#model.colourOf(label);
      return element(
        "li",
        {},
        element("span", { className: "label", title: label }, label),
        element("span", { className: "rail" }, bar),
        element("span", { className: "share" }, percent(share)),
      );
    });
  }
}

function emptyPanel() {
  const portrait = element("canvas", { width: PORTRAIT, height: PORTRAIT, ariaHidden: "true" });
  const [heading, bars] = [element("h3"), element("ol")];
  const section = element("section", { className: "face" }, portrait, heading, bars);
  return { section, portrait, heading, bars };
}

function drawPortrait(canvas, image, [x, y, width, height], zoom) {
  const shorter = Math.min(width, height);
  const side = Math.max(1, shorter - 2 * Math.max(LEAST_INSET, INSET * shorter));
  const [left, top] = [x + (width - side) / 2, y + (height - side) / 2];
  const cut = [left * zoom.x, top * zoom.y, side * zoom.x, side * zoom.y];
  const pen = canvas.getContext("2d");
  pen.imageSmoothingQuality = "high";
  pen.drawImage(image, ...cut, 0, 0, PORTRAIT, PORTRAIT);
}

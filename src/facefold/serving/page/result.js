// The card of one file or camera: its name, what became of it, and what can be saved.

import { download, element } from "./dom.js";
import { Panels } from "./panels.js";

export class Result {
  heading = ""; // Of the table.
  rows = []; // Pieces of CSV, as text or blobs.
  failed = false;
  stage = element("div", { className: "stage" });
  #note = element("p", { className: "note" });
  #buttons = element("div", { className: "buttons" });
  #urls = [];

  constructor(name, model) {
    this.name = name;
    this.model = model;
    this.panels = new Panels(model);
    this.element = element("article", {}, element("h2", {}, name), this.#note, this.#buttons);
  }

  // The outcome as one sentence that names the file.
  get summary() {
    const note = this.#note.textContent;
    return note.startsWith(`${this.name} `) ? note : `${this.name}: ${note}`;
  }

  say(text) {
    this.#note.textContent = text[0].toUpperCase() + text.slice(1);
  }

  fail(message) {
    this.failed = true;
    this.#note.textContent = message;
    this.#note.classList.add("fault");
  }

  display(...parts) {
    this.stage.append(...parts);
    this.element.append(element("div", { className: "view" }, this.stage, this.panels.element));
  }

  // `content` is called on a click, as a camera's image changes until then.
  offer(noun, suffix, content) {
    const stem = this.name.replace(/\.[^.]*$/, "");
    const save = (label, onclick) =>
      element("button", { type: "button", ariaLabel: `${label} of ${this.name}`, onclick }, label);
    this.#buttons.replaceChildren(
      save(`Save the marked ${noun}`, () => download(content(), `${stem}-marked${suffix}`)),
      save("Save the rows", () => download(tableOf([this]), `${stem}.csv`)),
    );
  }

  // An address for a blob or a media source, which lasts as long as the card.
  urlOf(source) {
    this.#urls.push(URL.createObjectURL(source));
    return this.#urls.at(-1);
  }

  remove() {
    this.element.remove();
    this.#urls.forEach(URL.revokeObjectURL);
  }
}

export function tableOf(results) {
  const heading = results.find((result) => result.heading).heading;
  return new Blob([heading, ...results.flatMap((result) => result.rows)], { type: "text/csv" });
}

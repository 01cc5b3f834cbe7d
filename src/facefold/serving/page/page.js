// The page's controls. One source is read at a time, and a new one clears the last.

import { readCamera } from "./camera.js";
import { byId, download } from "./dom.js";
import { readFile } from "./files.js";
import { Result, tableOf } from "./result.js";
import { askModel } from "./server.js";
import { count } from "./wording.js";

let reading = new AbortController();
let results = [];
let source = null; // "camera" or "files", while it is being read.

// The status is read out, so it changes on events, never on frames. What a card shows already
// is only `spoken`.
function announce(text, { fault = false, spoken = false } = {}) {
  const status = byId("status");
  status.textContent = text;
  status.classList.toggle("fault", fault);
  status.classList.toggle("spoken", spoken);
}

function showControls() {
  if (document.activeElement === byId("stop") && source !== "files") byId("choose").focus();
  byId("camera").textContent = source === "camera" ? "Stop the camera" : "Start the camera";
  byId("stop").hidden = source !== "files";
  byId("all").hidden = Boolean(source) || results.filter(({ rows }) => rows.length).length < 2;
  byId("hint").hidden = results.length > 0;
}

// Asked before each reading, as the server may have been started anew with another model.
async function loadModel(signal) {
  const model = await askModel(signal);
  byId("about").textContent = `Model ${model.name}, detector ${model.detector}.`;
  return model;
}

// Makes a card for each name, and has `read` fill them.
async function start(kind, names, read) {
  reading.abort();
  const own = (reading = new AbortController());
  results.forEach((result) => result.remove());
  [results, source] = [[], kind];
  announce("");
  showControls();
  try {
    const model = await loadModel(own.signal);
    own.signal.throwIfAborted();
    const cards = (results = names.map((name) => new Result(name, model)));
    for (const card of cards) byId("results").append(card.element);
    showControls();
    await read(cards, own.signal);
    if (own === reading) announceOutcome(cards, own.signal.aborted);
  } catch (error) {
    const subject = names.length > 1 ? count(names.length, "file") : names[0];
    if (!own.signal.aborted) announce(`${subject}: ${error.message}`, { fault: true });
  } finally {
    if (own === reading) source = null;
    showControls();
  }
}

function announceOutcome(cards, stopped) {
  const failed = cards.filter((card) => card.failed).map((card) => card.name);
  if (cards.length === 1) {
    announce(cards[0].summary, { spoken: true });
  } else if (stopped) {
    announce("Stopped.");
  } else if (failed.length) {
    const names = failed.slice(0, 3).join(", ") + (failed.length > 3 ? ", …" : ".");
    const share = `${failed.length} of ${cards.length} files`;
    announce(`${share} could not be read: ${names}`, { fault: true });
  } else {
    announce(`Read ${count(cards.length, "file")}.`);
  }
}

function useFiles([...files]) {
  if (!files.length) return;
  const names = files.map((file) => file.name);
  start("files", names, async (cards, signal) => {
    announce(`Reading ${files.length > 1 ? count(files.length, "file") : names[0]}…`);
    cards.forEach((card) => card.say("Waiting…"));
    for (const [index, file] of files.entries()) await readFile(file, cards[index], signal);
  });
}

function useCamera() {
  const onStart = () => announce("The camera is on.", { spoken: true });
  start("camera", ["Camera"], ([card], signal) => readCamera(card, signal, onStart));
}

byId("camera").onclick = () => (source === "camera" ? reading.abort() : useCamera());
byId("stop").onclick = () => reading.abort();
byId("all").onclick = () => download(tableOf(results), "faces.csv");
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  useFiles(target.files);
  target.value = ""; // Or the same file could not be chosen again.
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("over", kind === "dragover");
    if (kind === "drop") useFiles(event.dataTransfer.files);
  });
}
loadModel(new AbortController().signal).catch((error) => announce(error.message, { fault: true }));

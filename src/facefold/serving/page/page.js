const $ = (id) => document.getElementById(id);
const model = await (await fetch("api/model")).json();
const colourOf = (label) => model.colours[model.labels.indexOf(label)];
const percent = (share) => `${Math.round(100 * share)}%`;
const LONGEST_FRAME = 960; // Pixels. Larger frames cost more to send, and gain nothing.
const LONGEST_VIEW = 1600;

let stopCurrent = () => {};

function say(text, fault = false) {
  $("status").textContent = text;
  $("status").classList.toggle("fault", fault);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fit(canvas, width, height, longest) {
  const zoom = Math.min(1, longest / Math.max(width, height));
  canvas.width = Math.round(width * zoom);
  canvas.height = Math.round(height * zoom);
}

async function ask(body, query = "") {
  const response = await fetch(`api/predict${query}`, { method: "POST", body });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function drawBoxes(picture, answer) {
  const view = $("view");
  [view.hidden, $("hint").hidden] = [false, true];
  fit(view, answer.width, answer.height, LONGEST_VIEW);
  const pen = view.getContext("2d");
  if (picture) pen.drawImage(picture, 0, 0, view.width, view.height);
  const size = Math.max(11, view.width / 45);
  pen.font = `${size}px system-ui, sans-serif`;
  pen.lineWidth = size / 6;
  for (const face of answer.faces) {
    const [x, y, width, height] = face.box.map((value) => (value * view.width) / answer.width);
    const text = `${face.track} ${face.label}`;
    const top = Math.max(0, y - 1.4 * size);
    pen.strokeStyle = pen.fillStyle = colourOf(face.label);
    pen.strokeRect(x, y, width, height);
    pen.fillRect(x - size / 12, top, pen.measureText(text).width + size / 2, 1.4 * size);
    pen.fillStyle = "black";
    pen.fillText(text, x + size / 6, top + size);
  }
}

function panel(face) {
  const rows = model.labels.map((label) => {
    const bar = element("div", { className: "bar" });
    bar.style.width = `${100 * face.probabilities[label]}%`;
    bar.style.background = colourOf(label);
    return element(
      "div",
      { className: "row" },
      element("span", {}, label),
      element("div", { className: "rail" }, bar),
      element("output", { ariaLive: "off" }, percent(face.probabilities[label])),
    );
  });
  return element("section", {}, element("h2", {}, `Face ${face.track}: ${face.label}`), ...rows);
}

function show(picture, answer, note) {
  drawBoxes(picture, answer);
  $("faces").replaceChildren(...answer.faces.map(panel));
  const count = answer.faces.length;
  say(`${count || "No"} face${count > 1 ? "s" : ""}${note}`);
}

// Each frame is sent once the last is answered, and is drawn with its own boxes.
async function follow(video, stopped) {
  const [stream, frame] = [crypto.randomUUID(), element("canvas", {})];
  await video.play();
  let [seconds, last, sent] = [1 / 30, performance.now(), -1];
  while (!stopped() && !video.ended) {
    await new Promise(requestAnimationFrame);
    if (video.currentTime === sent) continue;
    sent = video.currentTime;
    fit(frame, video.videoWidth, video.videoHeight, LONGEST_FRAME);
    frame.getContext("2d").drawImage(video, 0, 0, frame.width, frame.height);
    const jpeg = await new Promise((done) => frame.toBlob(done, "image/jpeg", 0.9));
    const answer = await ask(jpeg, `?stream=${stream}&time=${sent}`);
    seconds += 0.1 * ((performance.now() - last) / 1000 - seconds);
    last = performance.now();
    if (!stopped()) show(frame, answer, `, ${Math.round(1 / seconds)} frames a second`);
  }
}

// Runs one source at a time. `work` names, through `onStop`, what must be released.
async function run(work) {
  stopCurrent();
  let [stopped, release] = [false, () => {}];
  const stop = (stopCurrent = () => {
    stopped = true;
    release();
  });
  try {
    await work(
      () => stopped,
      (action) => (stopped ? action() : (release = action)),
    );
  } catch (error) {
    if (!stopped) say(error.message, true);
  } finally {
    if (!stopped) stop();
  }
}

function useCamera() {
  run(async (stopped, onStop) => {
    const camera = await navigator.mediaDevices.getUserMedia({ video: true }).catch((error) => {
      throw new Error(`The camera cannot be used: ${error.message}`);
    });
    Object.assign($("camera"), { textContent: "Stop the camera", onclick: () => stopCurrent() });
    onStop(() => {
      camera.getTracks().forEach((track) => track.stop());
      Object.assign($("camera"), { textContent: "Start the camera", onclick: useCamera });
    });
    await follow(element("video", { srcObject: camera, muted: true, playsInline: true }), stopped);
  });
}

function useFile(file) {
  run(async (stopped, onStop) => {
    say(`Reading ${file.name}`);
    if (file.type.startsWith("video/") || /\.mkv$/i.test(file.name)) {
      const video = element("video", { src: URL.createObjectURL(file), muted: true });
      onStop(() => {
        video.pause();
        URL.revokeObjectURL(video.src);
      });
      await follow(video, stopped).catch((error) => {
        const cure = "This browser cannot play the video; use `facefold predict`.";
        throw error.name === "NotSupportedError" ? new Error(cure) : error;
      });
      return;
    }
    const [answer, picture] = await Promise.all([
      ask(file),
      createImageBitmap(file).catch(() => null),
    ]);
    if (!stopped()) show(picture, answer, picture ? "" : "; this browser cannot show the picture");
  });
}

$("about").textContent = `Model ${model.name}, detector ${model.detector}.`;
$("camera").onclick = useCamera;
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  if (target.files.length) useFile(target.files[0]);
  target.value = "";
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    $("stage").classList.toggle("over", kind === "dragover");
    if (kind === "drop" && event.dataTransfer.files.length) useFile(event.dataTransfer.files[0]);
  });
}

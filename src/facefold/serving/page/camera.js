// The camera. Each frame is sent once the last is answered, and comes back with its boxes.

import { element } from "./dom.js";
import { askCamera, blobOf } from "./server.js";
import { count } from "./wording.js";

const LONGEST_SIDE = 960; // Pixels. Larger frames cost more to send, and gain nothing.
const PATIENCE = 8000; // Milliseconds without a new frame.
const LOST = "The camera has stopped sending images. Check its connection, then start it again.";
const REFUSALS = {
  NotAllowedError: "The camera is not permitted. Allow it in the browser's settings for this page.",
  NotFoundError: "There is no camera. Connect one, or choose a file.",
  NotReadableError: "The camera is busy. Close the program that uses it, then start it again.",
};

export async function readCamera(result, signal, onStart) {
  let camera;
  try {
    result.say("Waiting for the camera…");
    camera = await openCamera(signal);
    onStart();
    await follow(camera, result, signal);
  } catch (error) {
    if (signal.aborted) result.say(`Stopped after ${count(result.rows.length, "frame")}.`);
    else result.fail(error.message);
  } finally {
    if (camera) release(camera);
  }
}

const release = (camera) => camera.getTracks().forEach((track) => track.stop());

// The browser's question to the user cannot be withdrawn, so a stop does not wait for it.
function openCamera(signal) {
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    navigator.mediaDevices.getUserMedia({ video: true }).then(
      (camera) => (signal.aborted ? release(camera) : resolve(camera)),
      ({ name, message }) =>
        reject(new Error(REFUSALS[name] ?? `The camera fails (${message}). Try a file instead.`)),
    );
  });
}

async function follow(camera, result, signal) {
  const video = element("video", { srcObject: camera, muted: true, playsInline: true });
  const ariaLabel = "The camera, with a box around each face";
  const view = element("canvas", { role: "img", ariaLabel });
  const stream = crypto.randomUUID();
  let began, marked;
  let before = 0;
  let period = 0; // Seconds from frame to frame, averaged.
  video.play().catch(() => {}); // A camera that does not play is found out by the wait below.

  let arrival = nextFrame(video, camera, signal);
  for (let frame = 0; ; frame++) {
    await arrival;
    arrival = nextFrame(video, camera, signal); // It may come while this one is being answered.
    arrival.catch(() => {});
    const now = performance.now() / 1000;
    began ??= now;
    const time = Number((now - began).toFixed(6));
    const event = await askCamera(await jpegOf(video), { stream, time, frame }, signal);
    marked = blobOf(event.jpeg, "image/jpeg");
    await draw(marked, view);
    result.panels.show(event.frame.faces, view);
    result.rows.push(event.rows);
    if (frame === 0) {
      result.heading = event.heading;
      result.display(view);
      result.offer("image", ".jpg", () => marked);
    }
    period += (time - before - period) / Math.max(1, Math.min(frame, 10));
    before = time;
    const rate = period ? `, ${Number((1 / period).toPrecision(2))} frames a second` : "";
    result.say(count(event.frame.faces.length, "face") + rate);
  }
}

// Waits for a new frame. A hidden page gets none, which is no fault.
function nextFrame(video, camera, signal) {
  let seen = performance.now();
  let watch;
  return new Promise((resolve, reject) => {
    video.requestVideoFrameCallback(resolve);
    watch = setInterval(() => {
      if (document.hidden) seen = performance.now();
      if (signal.aborted) reject(signal.reason);
      if (!camera.active || performance.now() - seen > PATIENCE) reject(new Error(LOST));
    }, 100);
  }).finally(() => clearInterval(watch));
}

function jpegOf(video) {
  const sides = [video.videoWidth, video.videoHeight];
  const zoom = Math.min(1, LONGEST_SIDE / Math.max(...sides));
  const [width, height] = sides.map((side) => Math.round(zoom * side));
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").drawImage(video, 0, 0, width, height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 });
}

async function draw(jpeg, canvas) {
  const bitmap = await createImageBitmap(jpeg);
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  bitmap.close();
}

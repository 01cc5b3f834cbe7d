// Reading one file into its card. The server decodes it, so it need not suit the browser.

import { element } from "./dom.js";
import { blobOf, fileEvents } from "./server.js";
import { VideoView } from "./video.js";
import { count } from "./wording.js";

const CROWD = 3; // Faces, from which their panels go under the image.

export async function readFile(file, result, signal) {
  let video;
  try {
    signal.throwIfAborted();
    result.say("Reading…");
    await check(file, result.model.limits.file);
    for await (const event of fileEvents(file, signal)) {
      if (event.kind === "image") await showImage(event, result);
      if (event.kind === "video") video = new VideoView(event, result);
      if (event.kind === "part") video.add(event);
    }
    if (video) result.say(`${video.contents}.`);
  } catch (error) {
    const kept = video?.extent ? ` The results end at ${video.extent}.` : "";
    if (signal.aborted) result.say(`Stopped.${kept}`);
    else result.fail(error.message + kept);
  } finally {
    video?.end();
  }
}

// To `fetch`, these two faults would look like a server that has gone.
async function check(file, largest) {
  if (file.size > largest) {
    const cure = "give it to `facefold predict`.";
    throw new Error(`${file.name} is over ${largest / 2 ** 30} GB; ${cure}`);
  }
  const reader = file.stream().getReader();
  await reader.read().catch(() => {
    throw new Error(`${file.name} is a folder, or cannot be opened; drop the files themselves.`);
  });
  await reader.cancel();
}

async function showImage({ jpeg, frame, heading, rows }, result) {
  const marked = blobOf(jpeg, "image/jpeg");
  const { faces, width, height } = frame;
  const bitmap = await createImageBitmap(marked);
  result.panels.show(faces, bitmap);
  bitmap.close();

  const alt = `${result.name}, with a box around each face`;
  result.element.classList.toggle("crowd", faces.length >= CROWD);
  const src = result.urlOf(marked);
  result.display(element("img", { src, alt, width, height }));
  result.heading = heading;
  result.rows.push(rows);
  result.offer("image", ".jpg", () => marked);
  result.say(`${count(faces.length, "face")}.`);
}

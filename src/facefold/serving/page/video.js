// A video's card: the player, the timeline, and panels that follow the playhead.

import { element } from "./dom.js";
import { canPlay, Player } from "./player.js";
import { blobOf } from "./server.js";
import { Timeline } from "./timeline.js";
import { clock, count } from "./wording.js";

const UNPLAYABLE = "This browser cannot play H.264. Save the marked video, or use another browser.";
const SLACK = 1e-3; // Seconds. A player rounds the times of frames.

export class VideoView {
  #player = new Player();
  #result;
  #header;
  #duration;
  #timeline;
  #frames = 0;
  #latest = 0; // The time up to which it has been read.
  #loaded = {}; // One part, with its frames unpacked.

  constructor({ mp4, duration, heading }, result) {
    const { video } = this.#player;
    this.#result = result;
    this.#header = blobOf(mp4);
    this.#duration = duration;
    this.#timeline = new Timeline(result.model, duration, (time) => (video.currentTime = time));
    result.heading = heading;

    const trouble = element("p", { className: "fault", hidden: canPlay() }, UNPLAYABLE);
    video.hidden = !canPlay();
    video.ariaLabel = `${result.name}, with a box around each face`;
    video.autoplay = !result.element.previousElementSibling; // Of several, only the first.
    video.onerror = () => (trouble.hidden = false);
    video.onloadeddata = video.onseeked = () => this.#follow(video.currentTime);
    video.onseeking = () => {
      // At the very end there is no frame, and a browser would go on showing the old one.
      if (video.currentTime >= video.duration) video.currentTime = video.duration - SLACK;
    };
    video.onended = () => this.#timeline.point(this.#latest);
    result.display(video, trouble, this.#timeline.element);
    if (canPlay()) {
      this.#player.open(this.#header, duration, (source) => result.urlOf(source));
      this.#followFrames();
    }
  }

  get contents() {
    const faces = count(this.#timeline.tracks, "face");
    return `${faces} in ${count(this.#frames, "frame")}, ${clock(this.#latest)}`;
  }

  // How far it has been read, if at all.
  get extent() {
    return this.#frames ? `${clock(this.#latest)} of ${clock(this.#duration)}` : "";
  }

  add({ mp4, frames, rows }) {
    const packed = new Blob([JSON.stringify(frames)]);
    this.#player.add({ start: frames[0].time, mp4: blobOf(mp4), frames: packed });
    this.#result.rows.push(new Blob([rows]));
    this.#timeline.add(frames);
    this.#frames += frames.length;
    this.#latest = frames.at(-1).until;
    this.#result.say(`Reading… ${this.extent}`);
  }

  end() {
    this.#player.end();
    this.#timeline.draw();
    if (!this.#frames) return;
    const pieces = [this.#header, ...this.#player.parts.map((part) => part.mp4)];
    this.#result.offer("video", ".mp4", () => new Blob(pieces, { type: "video/mp4" }));
  }

  #followFrames() {
    this.#player.video.requestVideoFrameCallback((_, { mediaTime }) => {
      this.#follow(mediaTime);
      this.#followFrames();
    });
  }

  async #follow(time) {
    const { video, parts } = this.#player;
    const part = parts[this.#player.indexAt(time + SLACK)];
    if (this.#loaded.part !== part) {
      this.#loaded = { part, frames: part.frames.text().then(JSON.parse) };
    }
    const frames = await this.#loaded.frames;
    if (this.#loaded.part !== part) return; // The playhead has moved on meanwhile.
    const frame = frames.findLast((each) => each.time <= time + SLACK) ?? frames[0];
    const zoom = { x: video.videoWidth / frame.width, y: video.videoHeight / frame.height };
    this.#result.panels.show(frame.faces, video, zoom);
    this.#timeline.point(time);
  }
}

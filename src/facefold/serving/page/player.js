// Plays a video while its parts arrive. A browser buffers only a few minutes, so the parts are
// kept as blobs, which it may move to disk, and are fed to it just ahead of the playhead.

import { element, nextEvent } from "./dom.js";

const TYPE = 'video/mp4; codecs="avc1.640028"';
const AHEAD = 15; // Seconds.

export const canPlay = () => window.MediaSource?.isTypeSupported(TYPE) ?? false;

export class Player {
  video = element("video", { controls: true, muted: true, playsInline: true });
  parts = []; // Each has its `start` in seconds, and its `mp4`.
  #source;
  #buffer;
  #next = 0; // The part to feed.
  #feeding = false;
  #complete = false;

  async open(header, duration, urlOf) {
    this.#source = new MediaSource();
    this.video.src = urlOf(this.#source);
    await nextEvent(this.#source, "sourceopen");
    this.#source.duration = duration;
    const buffer = this.#source.addSourceBuffer(TYPE);
    await append(buffer, header);
    this.#buffer = buffer;
    for (const kind of ["timeupdate", "waiting"]) {
      this.video.addEventListener(kind, () => this.#feed());
    }
    this.video.addEventListener("seeking", () => this.#seek());
    this.#feed();
  }

  add(part) {
    this.parts.push(part);
    if (this.video.seeking) this.#seek(); // It waits for a time that had not been read.
    else this.#feed();
  }

  end() {
    this.#complete = true;
    this.#feed();
  }

  indexAt(time) {
    return Math.max(0, this.parts.findLastIndex((part) => part.start <= time));
  }

  #seek() {
    this.#next = this.indexAt(this.video.currentTime);
    this.#feed();
  }

  async #feed() {
    if (this.#feeding || !this.#buffer) return;
    this.#feeding = true;
    try {
      while (this.#isWanted(this.#next)) await append(this.#buffer, this.parts[this.#next++].mp4);
      const isFed = this.#complete && this.#next === this.parts.length;
      if (isFed && this.#source.readyState === "open") this.#source.endOfStream();
    } catch (error) {
      if (this.video.isConnected) throw error; // A card that was cleared takes no more.
    } finally {
      this.#feeding = false;
    }
  }

  // Going by the part before it leaves no gap where a part is long, as in a time lapse.
  #isWanted(index) {
    const before = this.parts[index - 1]?.start ?? 0;
    return index < this.parts.length && before < this.video.currentTime + AHEAD;
  }
}

async function append(buffer, blob) {
  buffer.appendBuffer(await blob.arrayBuffer());
  await nextEvent(buffer, "updateend");
}

/** A detector on one hand's frames. It is `Stream` of `hgr_jax/inference/detector.py`. */
/** @import * as hgr from "../hgr.d.ts" */
/** @import { Network, Step } from "./network.js" */

import { Clock, LOWEST_FPS } from "./clock.js";
import { adapter } from "./frames.js";
import { Queue } from "./network.js";

/** @implements {hgr.Stream} */
export class Stream {
  /** @type {string | null} */
  current = null;
  #network;
  #adapter;
  #fps;
  #longestPause;
  /** @type {Float32Array} */
  #state;
  #queue = new Queue();
  #count = 0;
  #origin = 0; // The first frame since the last flush.
  /** @type {boolean | null} */
  #timed = null;
  /** @type {Clock | null} */
  #clock = null;

  /** @param {Network} network @param {hgr.StreamOptions} [options] */
  constructor(network, { fps, ...options } = {}, longestPause = 1 / LOWEST_FPS) {
    if (fps !== undefined && !(fps >= LOWEST_FPS && fps <= 10000)) {
      throw new Error(`The frame rate must lie between ${LOWEST_FPS} and 10000 frames a second, not ${fps}.`);
    }
    this.#network = network;
    this.#longestPause = longestPause;
    this.#adapter = adapter(network.description, options);
    this.#fps = fps ?? network.description.fps;
    this.#state = new Float32Array(network.description.state_size);
  }

  /** @type {hgr.Stream["push"]} */
  async push(given, time) {
    const frame = this.#adapter.convert(given); // At once, since the caller may use its array again.
    return this.#queue.add(() => {
      const { fps, skeleton } = this.#network.description;
      const timed = time !== undefined;
      if (timed !== (this.#timed ?? timed)) throw new Error("Give a time with every frame of a stream, or with none.");
      const clock =
        timed || this.#fps !== fps ? (this.#clock ?? new Clock(fps, skeleton.dimensions, this.#longestPause)) : null;
      const ticks = clock ? clock.resample(frame, timed ? time : this.#count / this.#fps) : [frame];
      this.#clock = clock;
      this.#timed = timed;
      this.#count += 1;
      return this.#step(ticks);
    });
  }

  flush() {
    return this.#queue.add(async () => {
      const { flush_frames, state_size } = this.#network.description;
      const lost = Array(this.#count > this.#origin ? flush_frames : 0).fill(this.#adapter.convert(null));
      const events = await this.#step(lost);
      this.#state = new Float32Array(state_size);
      this.#origin = this.#count;
      this.#clock = null;
      return events;
    });
  }

  /** @param {Float32Array[]} ticks */
  async #step(ticks) {
    const events = [];
    for (const tick of ticks) {
      const step = await this.#network.step(tick, this.#state);
      this.#state = step.state;
      this.current = this.#adapter.labels[step.current] ?? null;
      if (step.label >= 0) events.push(this.#event(step));
    }
    return events;
  }

  /** @param {Step} step @returns {hgr.GestureEvent} */
  #event(step) {
    const number = (/** @type {number} */ tick) => this.#origin + (this.#clock?.frameNumber(tick) ?? tick);
    const decided = this.#count - 1;
    const start = Math.min(number(step.start), decided);
    const end = this.#network.description.early
      ? decided + 1
      : Math.max(Math.min(number(step.end), decided + 1), start + 1);
    return { label: this.#adapter.labels[step.label], start, end, decided, score: step.score };
  }
}

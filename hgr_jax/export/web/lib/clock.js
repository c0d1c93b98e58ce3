/** From a user's times to the rate of a model. It is `hgr_jax/data/clock.py`, for one frame at a time. */

import { isTracked } from "./frames.js";

/** A gap up to this long is bridged. */
export const GAP_SECONDS = 0.3;
export const LOWEST_FPS = 4;
const REMEMBERED_SECONDS = 3600;
const TRIAL_FRAMES = 16; // Times in another unit than seconds show within this many frames.
const SLACK = 1e-4; // Of a frame. A tick this close after a frame falls on it.

/** Refuses times that cannot be seconds. */
export class Times {
  #count = 0;
  #last = -Infinity;
  #plausible = false;
  #longest;

  /** @param {number} longest One of the first pauses must be no longer than this. */
  constructor(longest) {
    this.#longest = longest;
  }

  /** Takes the next time, unless it is refused. @param {number} time */
  check(time) {
    if (!Number.isFinite(time) || time < this.#last) {
      throw new Error(`The time of frame ${this.#count} is ${time}. Times are seconds and never go back.`);
    }
    const pause = time - this.#last;
    this.#plausible ||= pause > 0 && pause <= this.#longest;
    if (!this.#plausible && this.#count + 1 >= TRIAL_FRAMES) {
      throw new Error(
        `The first frames are ${+pause.toPrecision(3)} s apart, so no hand can be followed. Give seconds.`,
      );
    }
    this.#count += 1;
    this.#last = time;
  }
}

/** Resamples a stream from past frames only. Its own frames are *ticks*. */
export class Clock {
  #fps;
  #dimensions;
  #times;
  #ticks = 0;
  #frames = 0;
  /** @type {{frame: Float32Array, time: number, place: number} | null} */
  #last = null;
  /** For each recent tick, the frame that completed it. @type {number[]} */
  #numbers = [];
  #remembered;

  /** @param {number} fps @param {number} dimensions @param {number} longestPause As for `Times`. */
  constructor(fps, dimensions, longestPause) {
    this.#times = new Times(longestPause);
    this.#fps = fps;
    this.#dimensions = dimensions;
    this.#remembered = Math.ceil(REMEMBERED_SECONDS * fps);
  }

  /** Returns the ticks that this frame completes. @param {Float32Array} frame @param {number} time */
  resample(frame, time) {
    this.#times.check(time);
    const isMarker = frame[0] === frame.at(-this.#dimensions) && !isTracked(frame, this.#dimensions);
    const late = isMarker ? frame.map(() => NaN) : frame; // A marker must not be mixed with a hand.
    const last = this.#last ?? { frame: late, time, place: 0 };
    const pause = time - last.time;
    // However long a pause is, a few lost ticks stand for it.
    const place = last.place + Math.min(pause * this.#fps, 2 * GAP_SECONDS * this.#fps + 2);
    const ticks = [];
    for (; this.#ticks <= place + SLACK; this.#ticks++) {
      const early = place - this.#ticks;
      const share = early > SLACK ? early / Math.max(pause * this.#fps, SLACK) : 0;
      ticks.push(
        pause > GAP_SECONDS && early > SLACK ? late.map(() => NaN) : between(late, last.frame, share, this.#dimensions),
      );
      this.#numbers[this.#ticks % this.#remembered] = this.#frames;
    }
    this.#frames += 1;
    this.#last = { frame: late, time, place };
    return ticks;
  }

  /** The user's first frame at or after a tick. @param {number} tick */
  frameNumber(tick) {
    if (tick >= this.#ticks) return this.#frames;
    return this.#numbers[Math.max(tick, this.#ticks - this.#remembered) % this.#remembered] ?? 0;
  }
}

/** Each operation is rounded as NumPy's float32 is.
 * @param {Float32Array} late @param {Float32Array} before @param {number} share @param {number} dimensions */
function between(late, before, share, dimensions) {
  const { fround } = Math;
  const tick = late.slice();
  for (let joint = 0; joint < tick.length; joint += dimensions) {
    // A hand of two that is out of view is zeros, and does not fly in from the origin.
    if ([late, before].some((frame) => frame.subarray(joint, joint + dimensions).every((value) => value === 0)))
      continue;
    for (let at = joint; at < joint + dimensions; at++) {
      if (Number.isFinite(before[at])) tick[at] += fround(fround(share) * fround(before[at] - late[at]));
    }
  }
  return tick;
}

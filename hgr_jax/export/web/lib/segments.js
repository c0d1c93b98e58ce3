/** Cuts one hand's frames into clips for a classifier. It is `trails.py` and `segments.py` of `hgr_jax/apps`. */
/** @import { Joints } from "./hands.js" */

import { centreOf, mean, sizeOf } from "./hands.js";

/** @typedef {{number: number, time: number, frame: Joints}} Moment */

// Distances are in hand sizes, about 12 cm, and speeds in hand sizes a second.
const LAG = 0.13; // Seconds over which a speed is measured.
export const KEPT = 2048; // Frames.
const NEAR_FLOOR = 1; // This close to the picture's lower edge, a hand may be coming or going.
const SLOWEST = 0.45; // At this speed it is still being raised or lowered.
const JOINTS = 3; // A hand moves as fast as this many of its joints do, so that a pinch counts.
const STILL = 0.9; // Slower than this is rest,
const SHARE = 0.2; // and so is this share of a movement's top speed.
const BRISK = 1.6; // A gesture reaches this speed,
const FAR = 0.45; // and takes some joints this far.
const PAUSE = 0.3; // Seconds of rest that end a movement.
const MARGIN = 0.1; // Seconds of rest kept on each side of it.
export const LONGEST = 5; // Seconds.
const OPPOSITE = -0.7; // The cosine between a gesture and its way back.
const HASTE = 1.2; // A way back is at most this much faster than its gesture.

/** @template T @param {T[]} values */
export const lastOf = (values) => values[values.length - 1];

/** One hand's latest frames, and how it came into the picture and left it. */
export class Trail {
  /** @type {Moment[]} */
  moments = [];
  size = 0;
  #floor;

  /** @param {number} floor @param {boolean} arrived The hand was not there when the camera began. */
  constructor(floor, arrived) {
    this.#floor = floor;
    this.rising = arrived;
  }

  /** @param {Moment} moment */
  add(moment) {
    this.size += (sizeOf(moment.frame) - this.size) * (this.moments.length ? 0.1 : 1);
    this.rising &&= this.moments.length > 0 || this.#isLow(moment);
    if (this.moments.push(moment) > KEPT) this.moments.shift();
    const before = this.earlier();
    if (this.rising && before) this.rising = this.#goes(before, moment, -1);
  }

  /** The moment that is about `LAG` before the last. */
  earlier() {
    return this.moments.findLast((old) => lastOf(this.moments).time - old.time >= 0.9 * LAG);
  }

  /** The frame number from which the hand has been sinking to the lower edge. Infinite if it has not. */
  loweredFrom() {
    const { moments } = this;
    let end = moments.length - 1;
    while (end >= 2 && this.#goes(moments[end - 2], moments[end], 1)) end -= 1;
    return end < moments.length - 1 && this.#isLow(lastOf(moments)) ? moments[end].number : Infinity;
  }

  /** Whether the hand moves down (1) or up (-1), and not mostly sideways. @param {Moment} first @param {Moment} second @param {number} down */
  #goes(first, second, down) {
    const from = centreOf(first.frame);
    const [x, y] = centreOf(second.frame).map((to, axis) => (to - from[axis]) / this.size / (second.time - first.time));
    return down * y > Math.max(Math.abs(x) / 2, SLOWEST);
  }

  /** @param {Moment} moment */
  #isLow({ frame }) {
    return this.#floor - Math.max(...frame.map(([, y]) => y)) < NEAR_FLOOR * this.size;
  }
}

/** A segment is a movement between two rests. Raising the hand into the picture and lowering it are none. */
export class Segmenter {
  #trail;
  /** Each moment since the movement began. @type {(Moment & {speed: number})[]} */
  #run = [];
  #top = 0;
  #moved = 0;

  /** @param {Trail} trail */
  constructor(trail) {
    this.#trail = trail;
  }

  get moving() {
    return this.#top >= BRISK;
  }

  /** Looks at the trail's newest moment, and returns the segment that it ends. That is empty for most. */
  step() {
    const now = lastOf(this.#trail.moments);
    const before = this.#trail.earlier();
    if (!before || this.#trail.rising) return [];
    const speed = distance(before, now) / this.#trail.size / (now.time - before.time);
    if (speed > Math.max(STILL, SHARE * this.#top)) {
      this.#top = Math.max(this.#top, speed);
      this.#moved = now.time;
    }
    if (!this.#top) return [];
    this.#run.push({ ...now, speed });
    return now.time - this.#moved >= PAUSE || now.time - this.#run[0].time >= LONGEST ? this.finish(false) : [];
  }

  /** Ends the movement under way. @param {boolean} left The hand has left the picture. */
  finish(left) {
    const lowered = left ? this.#trail.loweredFrom() : Infinity;
    const run = this.#run.filter(({ number }) => number <= lowered);
    this.#run = [];
    this.#top = 0;
    const top = Math.max(0, ...run.map(({ speed }) => speed));
    if (top < BRISK) return [];
    const fast = run.filter(({ speed }) => speed > Math.max(STILL, SHARE * top)).map(({ time }) => time - LAG / 2);
    const end = Math.min(lastOf(fast) + MARGIN, lastOf(run).time);
    const segment = this.#trail.moments.filter(({ time }) => time >= fast[0] - MARGIN && time <= end);
    return segment.some((moment) => distance(segment[0], moment) >= FAR * this.#trail.size) ? segment : [];
  }
}

/** Tells one hand's gestures from its way back: a movement that soon undoes the last one, and is no faster. */
export class WayBack {
  #trail;
  #seconds;
  /** @type {{direction: number[], speed: number, end: number} | null} */
  #last = null;

  /** @param {Trail} trail @param {number} seconds */
  constructor(trail, seconds) {
    this.#trail = trail;
    this.#seconds = seconds;
  }

  /** Takes each movement once, in order. @param {Moment[]} segment */
  isGesture(segment) {
    const [first, final, last] = [segment[0], lastOf(segment), this.#last];
    this.#last = null;
    if (distance(first, final) < FAR * this.#trail.size) return true;
    const change = final.frame.flatMap(([x, y], joint) => [x - first.frame[joint][0], y - first.frame[joint][1]]);
    const direction = change.map((value) => value / Math.hypot(...change));
    const marks = [...segment.filter((_, at) => at === 0 || (at % 3 === 0 && at < segment.length - 2)), final];
    const speed = Math.max(
      ...marks.slice(1).map((mark, at) => distance(marks[at], mark) / (mark.time - marks[at].time)),
    );
    if (last && Math.max(first.time - last.end, 0) < this.#seconds && speed < HASTE * last.speed) {
      if (direction.reduce((sum, value, at) => sum + value * last.direction[at], 0) < OPPOSITE) return false;
    }
    this.#last = { direction, speed, end: final.time };
    return true;
  }
}

/** A clip of `count` frames at even times. @param {Moment[]} moments @param {number} count */
export function evenly(moments, count) {
  const [start, end] = [moments[0].time, lastOf(moments).time];
  return Array.from({ length: count }, (_, at) => {
    const time = start + ((end - start) * at) / Math.max(count - 1, 1);
    const place = moments.findLastIndex((moment) => moment.time <= time);
    const [low, high = low] = moments.slice(place, place + 2);
    const share = high === low ? 0 : (time - low.time) / (high.time - low.time);
    return low.frame.map((joint, index) =>
      joint.map((value, axis) => value + share * (high.frame[index][axis] - value)),
    );
  });
}

/** How far the joints that moved most have gone, in the picture's plane. @param {Moment} first @param {Moment} second */
function distance(first, second) {
  const each = second.frame.map(([x, y], joint) => Math.hypot(x - first.frame[joint][0], y - first.frame[joint][1]));
  return mean(each.sort((a, b) => b - a).slice(0, JOINTS));
}

/** Follows each hand from picture to picture. It is `geometry.py` and `hands.py` of `hgr_jax/apps`. */
/** @import * as hgr from "../hgr.d.ts" */

import { GAP_SECONDS } from "./clock.js";

/** @typedef {number[][]} Joints `[joint][xyz]`, with the picture centred in a unit square. */
/** @typedef {{frame: Joints, rightness: number}} Sighting With the probability of a right hand's shape. */
/** @typedef {Map<Hand, Joints | null>} Frames Each hand that is followed, with null if this picture has lost it. */

/** The joint that each of MediaPipe's hangs from. */
export const PARENTS = [-1, 0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19];

// Distances are in hand sizes.
const SAME_PLACE = 0.3; // Two sightings whose joints are this close are one hand.
const SLIP = 1; // A hand is looked for this far from where it should be,
const FASTEST = 20; // and this much further for each second since it was seen.
const WRONG_SIDE = 1; // A sighting of the other side counts as this much further away.
const MEMORY_SECONDS = 2; // Of the votes on a hand's side.

/** @param {hgr.Landmarks} result @param {hgr.Size} size @param {boolean} mirror @returns {Sighting[]} */
export function toSightings({ landmarks, handedness }, { width, height }, mirror) {
  const [wide, high] = [width, height].map((length) => length / Math.max(width, height));
  return landmarks.map((joints, at) => {
    const [{ categoryName, score }] = handedness[at];
    return {
      frame: joints.map(({ x, y, z }) => [0.5 + (mirror ? 0.5 - x : x - 0.5) * wide, 0.5 + (y - 0.5) * high, z * wide]),
      // MediaPipe names the hand of someone who faces the camera. It has that hand's shape only in a mirror.
      rightness: (categoryName === "Right") === mirror ? score : 1 - score,
    };
  });
}

/** @param {Joints} frame @param {hgr.Size} size @returns {[number, number][]} */
export function toPixels(frame, { width, height }) {
  const side = Math.max(width, height);
  return frame.map(([x, y]) => [(x - 0.5) * side + width / 2, (y - 0.5) * side + height / 2]);
}

/** The y of the picture's lower edge. @param {hgr.Size} size */
export const floorOf = ({ width, height }) => 0.5 + height / Math.max(width, height) / 2;

/** @param {number[]} values */
export const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** @param {number[]} first @param {number[]} second */
const apart = (first, second) => Math.hypot(...first.map((value, axis) => value - second[axis]));

/** Its x and y. @param {Joints} frame */
export const centreOf = (frame) => [0, 1].map((axis) => mean(frame.map((joint) => joint[axis])));

/** Three mean bone lengths. @param {Joints} frame */
export const sizeOf = (frame) => 3 * mean(frame.slice(1).map((joint, at) => apart(joint, frame[PARENTS[at + 1]]))) || 1;

/** One hand, from its coming into view until it has been lost for longer than a gap. */
export class Hand {
  votes = 0; // Above zero for the shape of a right hand.
  #velocity = [0, 0];

  /** @param {Joints} frame Where it was last seen. @param {number} time */
  constructor(frame, time) {
    this.frame = frame;
    this.time = time;
  }

  /** The `hand` that describes its frames to a model. @returns {hgr.Side} */
  get side() {
    return this.votes >= 0 ? "right" : "left";
  }

  /** How badly a sighting fits. Infinite if the hand cannot have got there. @param {Sighting} sighting @param {number} time */
  cost({ frame, rightness }, time) {
    const elapsed = time - this.time;
    const expected = centreOf(this.frame).map((value, axis) => value + this.#velocity[axis] * elapsed);
    const doubt = this.side === "right" ? 1 - rightness : rightness;
    const cost = apart(centreOf(frame), expected) / sizeOf(this.frame) + WRONG_SIDE * doubt;
    return cost <= SLIP + WRONG_SIDE + FASTEST * elapsed * (1 - doubt / 2) ? cost : Infinity;
  }

  /** @param {Sighting} sighting @param {number} time */
  move({ frame, rightness }, time) {
    const elapsed = time - this.time;
    const [from, to] = [this.frame, frame].map(centreOf);
    if (elapsed > 0)
      this.#velocity = this.#velocity.map((value, axis) => (value + (to[axis] - from[axis]) / elapsed) / 2);
    this.votes = this.votes * Math.exp(-elapsed / MEMORY_SECONDS) + rightness - 0.5;
    this.frame = frame;
    this.time = time;
  }
}

/** The hands in view. */
export class Hands {
  /** @type {Hand[]} */
  #hands = [];

  /** @param {Sighting[]} all @param {number} time */
  update(all, time) {
    const sightings = all.filter((one, at) => !all.slice(0, at).some((other) => isSame(one, other)));
    this.#hands = this.#hands.filter((hand) => time - hand.time <= GAP_SECONDS + 1e-6);
    /** @type {Frames} */
    const frames = new Map(this.#hands.map((hand) => [hand, null]));
    const { owners } = bestOwners(sightings, this.#hands, time);
    sightings.forEach((sighting, at) => {
      const hand = owners[at] ?? new Hand(sighting.frame, time);
      if (!owners[at]) this.#hands.push(hand);
      hand.move(sighting, time);
      frames.set(hand, sighting.frame);
    });
    return frames;
  }
}

/** One frame of both hands, or null if none is seen. An absent hand is NaN, and one that is lost for a moment stays.
 * @param {Frames} frames @returns {Joints | null} */
export function sideBySide(frames) {
  if (![...frames.values()].some(Boolean)) return null;
  const latest = [...frames.keys()].sort((a, b) => b.time - a.time).slice(0, 2);
  const joints = latest.sort((a, b) => a.votes - b.votes).map((hand) => hand.frame);
  if (latest.length === 1)
    joints.splice(
      latest[0].side === "left" ? 1 : 0,
      0,
      PARENTS.map(() => [NaN, NaN, NaN]),
    );
  return joints.flat();
}

/** The hand of each sighting, or null for a new one: as few new ones as can be, and then the least cost.
 * @param {Sighting[]} sightings @param {Hand[]} hands @param {number} time
 * @returns {{owners: (Hand | null)[], fresh: number, cost: number}} */
function bestOwners([sighting, ...others], hands, time) {
  if (!sighting) return { owners: [], fresh: 0, cost: 0 };
  const choices = [...hands, null].map((hand) => {
    const rest = bestOwners(
      others,
      hands.filter((other) => other !== hand),
      time,
    );
    const cost = rest.cost + (hand?.cost(sighting, time) ?? 0);
    return { owners: [hand, ...rest.owners], fresh: rest.fresh + (hand ? 0 : 1), cost };
  });
  return choices.filter(({ cost }) => cost < Infinity).sort((a, b) => a.fresh - b.fresh || a.cost - b.cost)[0];
}

/** @param {Sighting} first @param {Sighting} second */
function isSame(first, second) {
  return mean(first.frame.map((joint, at) => apart(joint, second.frame[at]))) < SAME_PLACE * sizeOf(second.frame);
}

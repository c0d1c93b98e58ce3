/** From MediaPipe's result for each picture to events, with either kind of model. */
/** @import * as hgr from "../hgr.d.ts" */
/** @import { Network } from "./network.js" */

import { Classification } from "./classification.js";
import { Times } from "./clock.js";
import { Detection } from "./detection.js";
import { floorOf, Hands, toPixels, toSightings } from "./hands.js";
import { Queue } from "./network.js";

const SLOWEST_SECONDS = 5; // Times that are further apart than this are in another unit.

/** @typedef {hgr.Side | "both"} Shape The shape that a hand has in the picture, or `both` for a model of two hands. */
/** @typedef {Omit<hgr.GestureEvent, "decided"> & {side: Shape}} Found */

/** @implements {hgr.Camera} */
export class Camera {
  /** @type {hgr.HandInView[]} */
  hands = [];
  #finder;
  #mirror;
  #hands = new Hands();
  #times = new Times(SLOWEST_SECONDS);
  #queue = new Queue();
  #number = -1;
  #time = 0;

  /** @param {Network} network @param {hgr.CameraOptions} [options] */
  constructor(network, { mirror = true, minScore = 0.5, returnTime = 1 } = {}) {
    this.#mirror = mirror;
    this.#finder =
      network.description.kind === "detector"
        ? new Detection(network)
        : new Classification(network, minScore, returnTime);
  }

  /** @type {hgr.Camera["push"]} */
  async push(result, time, { width, height } = { width: 0, height: 0 }) {
    if (!result?.landmarks || !result.handedness) {
      throw new Error("Give the whole result of MediaPipe's HandLandmarker.");
    }
    if (!(width > 0 && height > 0)) {
      throw new Error("Give the picture's size, such as a video's videoWidth and videoHeight.");
    }
    const size = { width, height };
    const sightings = toSightings(result, size, this.#mirror);
    this.#times.check(time);
    return this.#queue.add(async () => {
      this.#number += 1;
      this.#time = time;
      const frames = this.#hands.update(sightings, time);
      const found = await this.#finder.push(frames, this.#number, time, floorOf(size));
      this.hands = [...frames].flatMap(([hand, frame]) =>
        frame ? { hand: this.#own(hand.side), points: toPixels(frame, size), current: this.#finder.current(hand) } : [],
      );
      return this.#announce(found);
    });
  }

  flush() {
    return this.#queue.add(async () => this.#announce(await this.#finder.flush()));
  }

  /** @param {Found[]} found @returns {hgr.CameraEvent[]} */
  #announce(found) {
    return found.map(({ label, start, end, score, side }) => {
      const hand = side === "both" ? side : this.#own(side);
      return { label, start, end, decided: this.#number, score, hand, time: this.#time };
    });
  }

  /** The performer's hand has its own shape only in a mirror. @param {hgr.Side} side @returns {hgr.Side} */
  #own(side) {
    return (side === "right") === this.#mirror ? "right" : "left";
  }
}

/** A classifier on the movements of the hands in view. It is `hgr_jax/apps/recognition.py`. */
/** @import { Found, Shape } from "./camera.js" */
/** @import { Frames, Hand } from "./hands.js" */
/** @import { Network } from "./network.js" */
/** @import { Moment } from "./segments.js" */

import { adapter, cameraOptions } from "./frames.js";
import { sideBySide } from "./hands.js";
import { evenly, KEPT, lastOf, LONGEST, Segmenter, Trail, WayBack } from "./segments.js";

const MOST_FRAMES = 256; // Of a clip.

export class Classification {
  #network;
  #adapters;
  #minScore;
  #returnTime;
  /** @type {Map<Hand, {trail: Trail, segmenter: Segmenter, wayBack: WayBack}>} */
  #followers = new Map();
  /** Segments that are not yet named. @type {{segment: Moment[], side: Shape, wayBack: WayBack}[]} */
  #ended = [];
  /** The latest frames of both hands, for a model that reads two. @type {Moment[]} */
  #pairs = [];

  /** @param {Network} network @param {number} minScore @param {number} returnTime */
  constructor(network, minScore, returnTime) {
    const of = (/** @type {Shape} */ side) => adapter(network.description, cameraOptions(network.description, side));
    this.#adapters = { left: of("left"), right: of("right"), both: of("both") };
    this.#network = network;
    this.#minScore = minScore;
    this.#returnTime = returnTime;
  }

  /** @param {Frames} frames @param {number} number @param {number} time @param {number} floor */
  async push(frames, number, time, floor) {
    this.#drop((hand) => !frames.has(hand), true);
    for (const [hand, frame] of frames) {
      const { trail, segmenter, wayBack } =
        this.#followers.get(hand) ?? this.#follow(hand, new Trail(floor, number > 0));
      if (!frame) continue;
      trail.add({ number, time, frame });
      const segment = segmenter.step();
      if (segment.length) this.#ended.push({ segment, side: hand.side, wayBack });
    }
    if (!this.#network.description.camera.together) return this.#nameEnded();
    const pair = sideBySide(frames);
    if (pair && this.#pairs.push({ number, time, frame: pair }) > KEPT) this.#pairs.shift();
    // A gesture of two hands lasts until both rest, but endless movement is cut.
    const endless = this.#ended.length && time - this.#ended[0].segment[0].time >= LONGEST;
    return endless || ![...frames.keys()].some((hand) => this.current(hand)) ? this.#nameEnded() : [];
  }

  flush() {
    this.#drop(() => true, false);
    return this.#nameEnded();
  }

  /** @param {Hand} hand */
  current(hand) {
    return this.#followers.get(hand)?.segmenter.moving ? "moving" : null;
  }

  /** @param {Hand} hand @param {Trail} trail */
  #follow(hand, trail) {
    const follower = { trail, segmenter: new Segmenter(trail), wayBack: new WayBack(trail, this.#returnTime) };
    this.#followers.set(hand, follower);
    return follower;
  }

  /** @param {(hand: Hand) => boolean} isOver @param {boolean} left Those hands have left the picture. */
  #drop(isOver, left) {
    for (const [hand, { segmenter, wayBack }] of this.#followers) {
      if (!isOver(hand)) continue;
      this.#followers.delete(hand);
      const segment = segmenter.finish(left);
      if (segment.length) this.#ended.push({ segment, side: hand.side, wayBack });
    }
  }

  /** @returns {Promise<Found[]>} */
  async #nameEnded() {
    const { together } = this.#network.description.camera;
    const ended = this.#ended.splice(0);
    const found = [];
    for (const group of together && ended.length ? [ended] : ended.map((each) => [each])) {
      const numbers = group.flatMap(({ segment }) => segment.map(({ number }) => number));
      const [first, last] = [Math.min(...numbers), Math.max(...numbers)];
      const named = together
        ? await this.#name(
            this.#pairs.filter(({ number }) => first <= number && number <= last),
            "both",
          )
        : await this.#name(group[0].segment, group[0].side);
      if (named && group.filter(({ segment, wayBack }) => wayBack.isGesture(segment)).length) found.push(named);
    }
    return found;
  }

  /** @param {Moment[]} segment @param {Shape} side @returns {Promise<Found | null>} */
  async #name(segment, side) {
    const [first, last] = [segment[0], lastOf(segment)];
    const count = Math.round((last.time - first.time) * this.#network.description.fps) + 1;
    const { label, score } = await this.#network.classify(
      evenly(segment, Math.min(count, MOST_FRAMES)),
      this.#adapters[side],
    );
    const rejected = label === "unknown" && !this.#network.description.labels.includes(label);
    if (rejected || label === "background" || score < this.#minScore) return null;
    return { label, start: first.number, end: last.number + 1, score, side };
  }
}

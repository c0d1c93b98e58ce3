/** From the hands in each picture to events. It is `recognition.py` of `hgr_jax/apps`. */
/** @import * as hgr from "../hgr.d.ts" */
/** @import { Hand, Joints } from "./hands.js" */
/** @import { Network } from "./network.js" */
/** @import { Moment } from "./segments.js" */

import { Times } from "./clock.js";
import { adapter } from "./frames.js";
import { floorOf, Hands, toPixels, toSightings } from "./hands.js";
import { Queue } from "./network.js";
import { evenly, lastOf, Segmenter, Trail, WayBack } from "./segments.js";
import { Stream } from "./stream.js";

const MOST_FRAMES = 256; // Of a clip.
const SLOWEST_SECONDS = 5; // Times that are further apart than this are in another unit.
/** @type {hgr.Side[]} */
const SIDES = ["left", "right"];

/** @typedef {Omit<hgr.GestureEvent, "decided">} Found */

/** The options that describe a hand of that shape. @param {hgr.Description} description @param {hgr.Side} side */
const optionsFor = (description, side) => ({
  skeleton: "mediapipe",
  hand: description.camera_mirrors ? side : undefined,
});

/** @implements {hgr.Camera} */
export class Camera {
  /** @type {hgr.HandInView[]} */
  hands = [];
  #network;
  #options;
  #hands = new Hands();
  /** @type {Map<Hand, Detection | Classification>} */
  #finders = new Map();
  #times = new Times(SLOWEST_SECONDS);
  #queue = new Queue();
  #number = -1;
  #time = 0;

  /** @param {Network} network @param {hgr.CameraOptions} [options] */
  constructor(network, { mirror = true, minScore = 0.5, returnTime = 1 } = {}) {
    for (const side of SIDES) adapter(network.description, optionsFor(network.description, side)); // Refuses at once.
    this.#network = network;
    this.#options = { mirror, minScore, returnTime };
  }

  /** @type {hgr.Camera["push"]} */
  async push(result, time, { width, height } = { width: 0, height: 0 }) {
    if (!result?.landmarks || !result.handedness)
      throw new Error("Give the whole result of MediaPipe's HandLandmarker.");
    if (!(width > 0 && height > 0))
      throw new Error("Give the picture's size, such as a video's videoWidth and videoHeight.");
    const size = { width, height };
    const sightings = toSightings(result, size, this.#options.mirror);
    this.#times.check(time);
    return this.#queue.add(async () => {
      this.#number += 1;
      this.#time = time;
      const frames = this.#hands.update(sightings, time);
      const events = await this.#finish(
        [...this.#finders.keys()].filter((hand) => !frames.has(hand)),
        true,
      );
      const hands = [];
      for (const [hand, frame] of frames) {
        const finder = this.#finders.get(hand) ?? this.#follow(hand, size);
        events.push(...this.#announce(await finder.push(frame, this.#number, time), hand));
        if (frame) hands.push({ hand: this.#own(hand), points: toPixels(frame, size), current: finder.current });
      }
      this.hands = hands;
      return events;
    });
  }

  flush() {
    return this.#queue.add(() => this.#finish([...this.#finders.keys()], false));
  }

  /** @param {Hand} hand @param {hgr.Size} size */
  #follow(hand, size) {
    const finder =
      this.#network.description.kind === "detector"
        ? new Detection(this.#network, hand)
        : new Classification(this.#network, hand, new Trail(floorOf(size), this.#number > 0), this.#options);
    this.#finders.set(hand, finder);
    return finder;
  }

  /** @param {Hand[]} hands @param {boolean} left They have left the picture. */
  async #finish(hands, left) {
    const events = [];
    for (const hand of hands) {
      const finder = this.#finders.get(hand);
      this.#finders.delete(hand);
      events.push(...this.#announce((await finder?.finish(left)) ?? [], hand));
    }
    return events;
  }

  /** @param {Found[]} found @param {Hand} hand @returns {hgr.CameraEvent[]} */
  #announce(found, hand) {
    const decided = this.#number;
    const { early } = this.#network.description;
    return found.map(({ label, start, end, score }) => {
      return { label, start, end: early ? decided + 1 : end, decided, score, hand: this.#own(hand), time: this.#time };
    });
  }

  /** The performer's hand has its own shape only in a mirror. @param {Hand} hand @returns {hgr.Side} */
  #own(hand) {
    return (hand.side === "right") === this.#options.mirror ? "right" : "left";
  }
}

/** A detector on one hand. A stream's side is fixed and a hand's is only voted on, so there may be one for each side. */
class Detection {
  #hand;
  #early;
  #streams;
  /** The number of the hand's first picture. @type {number | null} */
  #first = null;
  /** @type {{stream: Stream | null, end: number}} */
  #reported = { stream: null, end: 0 };

  /** @param {Network} network @param {Hand} hand */
  constructor(network, hand) {
    const { description } = network;
    const open = (/** @type {hgr.Side} */ side) => new Stream(network, optionsFor(description, side));
    const right = open("right");
    this.#streams = { right, left: description.camera_mirrors ? open("left") : right };
    this.#hand = hand;
    this.#early = description.early;
  }

  get #stream() {
    return this.#streams[this.#hand.side];
  }

  get current() {
    return this.#stream.current;
  }

  /** @param {Joints | null} frame @param {number} number @param {number} time */
  async push(frame, number, time) {
    this.#first ??= number;
    for (const other of Object.values(this.#streams)) if (other !== this.#stream) await other.push(frame, time);
    return this.#report(await this.#stream.push(frame, time));
  }

  async finish() {
    return this.#report(await this.#stream.flush());
  }

  /** When the vote turns, the other stream must not report the same movement again. @param {Found[]} events */
  #report(events) {
    const { stream, end } = this.#reported;
    // An early event ends where it was decided, so only its start tells.
    const news = events.filter(
      (event) => stream === this.#stream || (this.#early ? event.start : (event.start + event.end) / 2) >= end,
    );
    if (news.length) this.#reported = { stream: this.#stream, end: lastOf(news).end };
    const first = this.#first ?? 0;
    return news.map((event) => ({ ...event, start: first + event.start, end: first + event.end }));
  }
}

/** A classifier on one hand's movements. */
class Classification {
  #network;
  #hand;
  #trail;
  #minScore;
  #segmenter;
  #wayBack;

  /** @param {Network} network @param {Hand} hand @param {Trail} trail @param {{minScore: number, returnTime: number}} options */
  constructor(network, hand, trail, { minScore, returnTime }) {
    this.#network = network;
    this.#hand = hand;
    this.#trail = trail;
    this.#minScore = minScore;
    this.#segmenter = new Segmenter(trail);
    this.#wayBack = new WayBack(trail, returnTime);
  }

  get current() {
    return this.#segmenter.moving ? "moving" : null;
  }

  /** @param {Joints | null} frame @param {number} number @param {number} time */
  async push(frame, number, time) {
    if (!frame) return [];
    this.#trail.add({ number, time, frame });
    return this.#name(this.#segmenter.step());
  }

  /** @param {boolean} left */
  finish(left) {
    return this.#name(this.#segmenter.finish(left));
  }

  /** @param {Moment[]} segment @returns {Promise<Found[]>} */
  async #name(segment) {
    if (!segment.length) return [];
    const { description } = this.#network;
    const [first, last] = [segment[0], lastOf(segment)];
    const clip = evenly(segment, Math.min(Math.round((last.time - first.time) * description.fps) + 1, MOST_FRAMES));
    const { label, score } = await this.#network.classify(
      clip,
      adapter(description, optionsFor(description, this.#hand.side)),
    );
    if (label === "background" || score < this.#minScore || !this.#wayBack.isGesture(segment)) return [];
    return [{ label, start: first.number, end: last.number + 1, score }];
  }
}

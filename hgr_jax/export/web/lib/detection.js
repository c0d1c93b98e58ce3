/** A detector on the hands in view. It is `hgr_jax/apps/detection.py`. */
/** @import * as hgr from "../hgr.d.ts" */
/** @import { Found, Shape } from "./camera.js" */
/** @import { Frames, Hand, Joints } from "./hands.js" */
/** @import { Network } from "./network.js" */

import { cameraOptions } from "./frames.js";
import { sideBySide } from "./hands.js";
import { lastOf } from "./segments.js";
import { Stream } from "./stream.js";

const LATE_SECONDS = 0.5; // When the vote on a side turns, what that side's stream found this recently is still reported.

/** Gives each hand a lane, or both hands one if the detector reads two. A lane runs on while it has no hand. */
export class Detection {
  #network;
  #lanes;

  /** @param {Network} network */
  constructor(network) {
    this.#network = network;
    this.#lanes = [new Lane(network)];
  }

  /** @param {Frames} frames @param {number} number @param {number} time */
  async push(frames, number, time) {
    if (this.#network.description.camera.together) return this.#lanes[0].push(sideBySide(frames), number, time);
    for (const lane of this.#lanes) if (lane.hand && !frames.has(lane.hand)) lane.hand = null;
    for (const hand of frames.keys()) {
      if (this.#laneOf(hand)) continue;
      let free = this.#laneOf(null);
      if (!free) this.#lanes.push((free = new Lane(this.#network)));
      free.hand = hand;
    }
    const found = [];
    for (const lane of this.#lanes)
      found.push(...(await lane.push((lane.hand && frames.get(lane.hand)) ?? null, number, time)));
    return found;
  }

  async flush() {
    const found = [];
    for (const lane of this.#lanes) found.push(...(await lane.flush()));
    return found;
  }

  /** @param {Hand} hand */
  current(hand) {
    return (this.#laneOf(hand) ?? this.#lanes[0]).stream.current;
  }

  /** @param {Hand | null} hand */
  #laneOf(hand) {
    return this.#lanes.find((lane) => lane.hand === hand);
  }
}

/** One hand after another. A stream's side is fixed and a hand's is only voted on, so there may be one for each side. */
class Lane {
  /** @type {Hand | null} */
  hand = null;
  /** @type {Shape} */
  #side;
  #early;
  #streams;
  /** What each stream has found lately. @type {Map<Stream, {time: number, event: hgr.GestureEvent}[]>} */
  #waiting;
  /** @type {{stream: Stream | null, end: number}} */
  #reported = { stream: null, end: 0 };
  /** The numbers of its first and latest picture, and the latest time. @type {{first: number, number: number, time: number} | null} */
  #seen = null;

  /** @param {Network} network */
  constructor(network) {
    const { description } = network;
    // The camera has checked its times, and a slow start is no error there.
    const open = (/** @type {Shape} */ side) => new Stream(network, cameraOptions(description, side), Infinity);
    this.#side = description.camera.together ? "both" : "left";
    const first = open(this.#side);
    const twice = description.camera.mirrors && !description.camera.together;
    this.#streams = { both: first, left: first, right: twice ? open("right") : first };
    this.#waiting = new Map(Object.values(this.#streams).map((stream) => [stream, []]));
    this.#early = description.early;
  }

  get stream() {
    return this.#streams[this.#side];
  }

  /** @param {Joints | null} frame @param {number} number @param {number} time */
  push(frame, number, time) {
    this.#seen = { first: this.#seen?.first ?? number, number, time };
    this.#side = this.hand?.side ?? this.#side;
    return this.#report((stream) => stream.push(frame, time));
  }

  flush() {
    return this.#report((stream) => stream.flush());
  }

  /** @param {(stream: Stream) => Promise<hgr.GestureEvent[]>} advance @returns {Promise<Found[]>} */
  async #report(advance) {
    if (!this.#seen) return [];
    const { first, number, time } = this.#seen;
    for (const [stream, waiting] of this.#waiting) {
      const found = (await advance(stream)).map((event) => ({ time, event }));
      this.#waiting.set(stream, [...waiting.filter((each) => time - each.time <= LATE_SECONDS), ...found]);
    }
    const due = (this.#waiting.get(this.stream) ?? []).splice(0).map(({ event }) => event);
    // When the vote turns, the other stream must not report the same movement again.
    // An early event ends where it was decided, so only its start tells.
    const { stream, end } = this.#reported;
    const news = due.filter(
      (event) => stream === this.stream || (this.#early ? event.start : (event.start + event.end) / 2) >= end,
    );
    if (news.length) this.#reported = { stream: this.stream, end: lastOf(news).end };
    return news.map(({ label, start, end, score }) => {
      return { label, start: first + start, end: this.#early ? number + 1 : first + end, score, side: this.#side };
    });
  }
}

/** The ONNX file, as functions of plain arrays. */
/** @import * as hgr from "../hgr.d.ts" */
/** @import { Adapter } from "./frames.js" */

/** @typedef {{label: number, start: number, end: number, score: number, current: number, state: Float32Array}} Step */

export class Network {
  #ort;
  #session;

  /** @param {any} ort @param {any} session @param {hgr.Description} description */
  constructor(ort, session, description) {
    this.#ort = ort;
    this.#session = session;
    this.description = description;
    /** The shape of one frame. */
    this.shape = [description.skeleton.joints.length, description.skeleton.dimensions];
  }

  /** @param {any} ort @param {Uint8Array} bytes @param {hgr.Description} description */
  static async open(ort, bytes, description) {
    return new Network(ort, await ort.InferenceSession.create(bytes), description);
  }

  /** A detector's step. @param {Float32Array} frame @param {Float32Array} state @returns {Promise<Step>} */
  async step(frame, state) {
    const { Tensor } = this.#ort;
    const out = await this.#session.run({ frame: new Tensor(frame, this.shape), state: new Tensor(state) });
    const [label, start, end, score, current] = ["label", "start", "end", "score", "current"].map(
      (name) => out[name].data[0],
    );
    return { label, start, end, score, current, state: out.next_state.data };
  }

  /** @param {ArrayLike<hgr.Frame>} frames @param {Adapter} adapter @returns {Promise<hgr.Prediction>} */
  async classify(frames, adapter) {
    const { Tensor } = this.#ort;
    const size = this.shape[0] * this.shape[1];
    const rows = Math.max(frames.length, 1); // The graph takes no empty array.
    const clip = new Float32Array(rows * size);
    for (let at = 0; at < frames.length; at++) clip.set(adapter.convert(frames[at]), at * size);
    const length = new Tensor(Int32Array.of(frames.length), []);
    const out = await this.#session.run({ frames: new Tensor(clip, [rows, ...this.shape]), length });
    const [label] = out.label.data;
    if (label === -1) throw new Error("The clip has no tracked frame, so it cannot be labelled.");
    return { label: label < 0 ? "unknown" : adapter.labels[label], score: out.score.data[0] };
  }

  /** @returns {Promise<void>} */
  release() {
    return this.#session.release();
  }
}

/** Runs tasks one after another, since a caller need not await one push before the next. */
export class Queue {
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /** @template T @param {() => Promise<T>} task */
  add(task) {
    const result = this.#last.then(task);
    this.#last = result.catch(() => {}); // The caller gets the error, and later tasks still run.
    return result;
  }
}

/** Hand gestures in a browser. hgr.d.ts describes the interface. */
/** @import * as hgr from "./hgr.d.ts" */

import { Camera } from "./lib/camera.js";
import { adapter } from "./lib/frames.js";
import { Network } from "./lib/network.js";
import { Stream } from "./lib/stream.js";

const FORMAT_VERSION = 1;

/** @type {typeof hgr.load} */
export async function load(url = new URL("model.onnx", import.meta.url), { runtime } = {}) {
  const described = new URL(url, location.href);
  described.pathname += ".json";
  const [description, bytes, ort] = await Promise.all([
    get(described).then((reply) => reply.json()),
    get(url).then((reply) => reply.arrayBuffer()),
    runtime ?? ownRuntime(),
  ]);
  if (description.format_version !== FORMAT_VERSION) {
    throw new Error(`${described} comes from another release than this module. Export the model again.`);
  }
  const network = await Network.open(ort, new Uint8Array(bytes), description);
  /** @type {Omit<hgr.Classifier, "kind" | "classify">} */
  const model = {
    description,
    labels: description.labels,
    camera: (options) => new Camera(network, options),
    release: () => network.release(),
  };
  if (description.kind === "classifier") {
    return {
      ...model,
      kind: "classifier",
      classify: async (frames, options) => network.classify(frames, adapter(description, options)),
    };
  }
  return {
    ...model,
    kind: "detector",
    stream: (options) => new Stream(network, options),
    async detect(frames, { times, ...options } = {}) {
      if (times && times.length !== frames.length) {
        throw new Error(`There are ${frames.length} frames, but ${times.length} times.`);
      }
      const stream = new Stream(network, options);
      const events = [];
      for (let at = 0; at < frames.length; at++) events.push(...(await stream.push(frames[at], times?.[at])));
      return [...events, ...(await stream.flush())];
    },
  };
}

/** @param {string | URL} url */
async function get(url) {
  const reply = await fetch(url);
  if (!reply.ok) throw new Error(`${url} could not be loaded (${reply.status}). Serve all that \`hgr export\` wrote.`);
  return reply;
}

async function ownRuntime() {
  const folder = new URL("vendor/", import.meta.url);
  const ort = await import(`${folder}onnxruntime.js`);
  ort.env.wasm.wasmPaths = { wasm: `${folder}onnxruntime.wasm` };
  ort.env.wasm.numThreads = 1; // A step is too small to share out, and threads would need headers from the server.
  return ort;
}

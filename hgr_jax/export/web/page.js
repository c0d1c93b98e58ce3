/** The page: a camera, its hands and their gestures. */
/** @import * as hgr from "./hgr.d.ts" */

import { load } from "./hgr.js";
import { PARENTS } from "./lib/hands.js";

const RECENT = 8; // Events on show.
const PATIENCE = 3; // Seconds before a user is told that no hand shows.
const SLOW_FPS = 8;
/** @type {Record<string, string>} */
const CAMERA_ERRORS = {
  NotAllowedError:
    "The camera was refused. Allow it in this site's settings, beside the address, and in your system's privacy settings.",
  NotFoundError: "No camera was found. Connect one.",
  NotReadableError: "The camera could not be started. Close any other program that uses it.",
};

/** @param {string} selector @returns {any} */
const find = (selector) => document.querySelector(selector);
/** @type {HTMLVideoElement} */
const video = find("video");
/** @type {CanvasRenderingContext2D} */
const pen = find("canvas").getContext("2d");

async function main() {
  const options = new URLSearchParams(location.search);
  find("#mirror").checked = options.get("mirror") !== "0";
  find("#retry").onclick = () => location.reload();
  if (!isSecureContext)
    throw new Error("A browser gives its camera only to a page on https:// or localhost. Open it there.");
  say("Loading the model…");
  const [model, landmarker] = await Promise.all([load(), openLandmarker(options.get("hands") === "1" ? 1 : 2)]);
  find("#labels").append(...model.labels.map((label) => element("li", label)));
  seal();
  say("Waiting for the camera. Allow it if the browser asks.");
  await watch(model, landmarker, await openCamera());
}

/** @param {number} numHands */
async function openLandmarker(numHands) {
  const folder = new URL("vendor/", import.meta.url);
  const { HandLandmarker } = await import(`${folder}mediapipe.js`);
  const landmarker = await HandLandmarker.createFromOptions(
    { wasmLoaderPath: `${folder}mediapipe_wasm.js`, wasmBinaryPath: `${folder}mediapipe.wasm` },
    { baseOptions: { modelAssetPath: `${folder}hand_landmarker.task` }, runningMode: "VIDEO", numHands },
  );
  landmarker.detectForVideo(new ImageData(64, 64), 0); // The first picture takes far longer than the rest.
  return landmarker;
}

/** Everything has loaded, so the browser is told to refuse the page even its own server. A policy cannot be undone. */
function seal() {
  const policy = { httpEquiv: "Content-Security-Policy", content: "default-src 'none'; img-src data:" };
  document.head.append(Object.assign(document.createElement("meta"), policy));
}

async function openCamera() {
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: 640 } });
    video.srcObject = stream;
    await video.play();
    return stream.getVideoTracks()[0];
  } catch (/** @type {any} */ error) {
    throw new Error(CAMERA_ERRORS[error.name] ?? `The camera could not be opened (${error.message}).`);
  }
}

/** Runs until the camera fails. A picture that comes while the last is still in hand is dropped.
 * @param {hgr.Detector | hgr.Classifier} model @param {any} landmarker @param {MediaStreamTrack} track */
async function watch(model, landmarker, track) {
  const open = () => model.camera({ mirror: find("#mirror").checked });
  let camera = open();
  find("#mirror").onchange = () => (camera = open());
  let [milliseconds, pause, unseen] = [0, 0, 0];
  try {
    for (;;) {
      const before = milliseconds;
      milliseconds = Math.max(await nextPicture(track), before + 1); // MediaPipe's times must rise.
      const size = { width: video.videoWidth, height: video.videoHeight };
      const events = await camera.push(landmarker.detectForVideo(video, milliseconds), milliseconds / 1000, size);
      events.forEach(list);
      draw(camera.hands, size);
      const elapsed = before ? Math.min((milliseconds - before) / 1000, 1) : 0; // A hidden page gets no pictures.
      pause += (elapsed - pause) / 10;
      unseen = camera.hands.length ? 0 : unseen + elapsed;
      find("#rate").textContent = pause ? `It reads ${Math.round(1 / pause)} frames a second.` : "";
      say(advice(1 / pause, unseen));
    }
  } finally {
    track.stop();
  }
}

/** The millisecond at which the next picture was taken. @param {MediaStreamTrack} track @returns {Promise<number>} */
function nextPicture(track) {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error("The camera has stopped. Connect it, or allow it, again."));
    if (track.readyState === "ended") fail();
    track.onended = fail;
    video.requestVideoFrameCallback((now, { captureTime }) => resolve(captureTime ?? now));
  });
}

/** @param {number} fps @param {number} unseen Seconds without a hand. */
function advice(fps, unseen) {
  if (fps < SLOW_FPS)
    return "Too few frames are read to follow a quick gesture. Add light, close other programs, or add ?hands=1 to the address.";
  return unseen > PATIENCE
    ? "No hand is in view. Show the whole hand, in good light and near the camera."
    : "Make a gesture.";
}

/** @param {hgr.HandInView[]} hands @param {hgr.Size} size */
function draw(hands, size) {
  Object.assign(pen.canvas, size); // That also clears it.
  const unit = Math.max(size.width, size.height) / 200;
  Object.assign(pen, { lineWidth: unit, lineCap: "round", font: `600 ${7 * unit}px system-ui`, textAlign: "center" });
  for (const { points, current } of hands) {
    pen.strokeStyle = current ? "#ffd54f" : "#69f0ae";
    pen.beginPath();
    points.forEach((point, joint) => {
      pen.moveTo(...(points[PARENTS[joint]] ?? point));
      pen.lineTo(...point);
    });
    pen.stroke();
    const top = Math.max(Math.min(...points.map(([, y]) => y)) - 4 * unit, 8 * unit);
    Object.assign(pen, { strokeStyle: "black", fillStyle: "white" });
    pen.strokeText(current ?? "", points[9][0], top);
    pen.fillText(current ?? "", points[9][0], top);
  }
}

/** @param {hgr.CameraEvent} event */
function list({ label, score, hand }) {
  find("#events").prepend(
    element(
      "li",
      element("b", label),
      " ",
      element("small", `${hand} hand${hand === "both" ? "s" : ""}, ${Math.round(100 * score)}%`),
    ),
  );
  find("#events").children[RECENT]?.remove();
}

/** A string becomes text here, and never markup. @param {string} tag @param {...(Node | string)} content */
function element(tag, ...content) {
  const node = document.createElement(tag);
  node.append(...content);
  return node;
}

/** @param {string} message */
function say(message) {
  if (find("#status").textContent !== message) find("#status").textContent = message; // A screen reader repeats any change.
}

main().catch((error) => {
  say(error?.message ?? "A file of this page could not be loaded. Serve all that `hgr export` wrote.");
  find("#status").className = "failed";
  find("#retry").hidden = false;
});

/** From a user's frames and hand to those of a model. A frame is flat here: each joint's values in turn. */
/** @import * as hgr from "../hgr.d.ts" */

/** @typedef {{convert: (frame: hgr.Frame) => Float32Array, labels: string[]}} Adapter */

/** @param {hgr.Description} description @param {hgr.FrameOptions} [options] @returns {Adapter} */
export function adapter(description, { hand, skeleton = description.skeleton.name } = {}) {
  const [own, camera] = [description.skeleton.name, description.camera.skeleton];
  if (hand !== undefined && hand !== "left" && hand !== "right")
    throw new Error(`The hand is left or right, not ${hand}.`);
  if (skeleton !== own && skeleton !== camera) {
    throw new Error(`This model reads the skeleton ${[...new Set([own, camera])].join(" or ")}, and not ${skeleton}.`);
  }
  const conversion = description.conversions[skeleton === own ? "own" : "camera"][hand ?? "default"];
  if (typeof conversion === "string") throw new Error(conversion);
  const { dimensions } = description.skeleton;
  const mixesJoints = conversion.values.some((terms, at) => terms.some(([place]) => place !== at));
  return {
    labels: conversion.labels,
    convert(frame) {
      const given = zeroAbsentParts(flatten(frame, conversion), conversion);
      const converted = new Float32Array(conversion.values.length);
      conversion.values.forEach((terms, at) => {
        for (const [place, weight] of terms) converted[at] += weight * given[place];
      });
      // In Python that is a matrix product, in which one missing value spoils its axis of every joint.
      for (let axis = 0; mixesJoints && axis < dimensions; axis++) {
        if (converted.every((value, at) => at % dimensions !== axis || Number.isFinite(value))) continue;
        for (let at = axis; at < converted.length; at += dimensions) converted[at] = NaN;
      }
      return converted;
    },
  };
}

/** The options that describe a camera's hand of that shape.
 * @param {hgr.Description} description @param {hgr.Side | "both"} side @returns {hgr.FrameOptions} */
export function cameraOptions({ camera }, side) {
  return { skeleton: camera.skeleton, hand: camera.mirrors && side !== "both" ? side : undefined };
}

/** False where a value is not finite, or all joints lie at one point. @param {ArrayLike<number>} frame @param {number} dimensions */
export function isTracked(frame, dimensions) {
  let apart = false;
  for (let at = 0; at < frame.length; at++) {
    const first = frame[at % dimensions];
    if (!Number.isFinite(frame[at])) return false;
    apart ||= Math.abs(frame[at] - first) > 1e-6 * Math.abs(first);
  }
  return apart;
}

/** @param {any} frame @param {hgr.Conversion} conversion */
function flatten(frame, { joints, dimensions }) {
  const flat = new Float32Array(joints * dimensions);
  if (frame === null) return flat.fill(NaN);
  const nested = frame?.length === joints;
  const width = nested ? frame[0]?.length : frame?.length / joints;
  let sound = width === dimensions || width === 3;
  for (let joint = 0; sound && joint < joints; joint++) {
    sound = !nested || frame[joint]?.length === width;
    for (let axis = 0; sound && axis < dimensions; axis++) {
      const value = nested ? frame[joint][axis] : frame[joint * width + axis];
      sound = typeof value === "number" || value === null; // JSON writes NaN as null.
      flat[joint * dimensions + axis] = value ?? NaN;
    }
  }
  if (sound) return flat;
  throw new Error(
    `A frame is ${joints} joints of ${dimensions} numbers, nested or flat, or null if the hand was lost. ` +
      "MediaPipe's own results go to model.camera(), which corrects them for the picture's shape.",
  );
}

/** One hand or body of several that is out of view becomes zeros. @param {Float32Array} frame @param {hgr.Conversion} conversion */
function zeroAbsentParts(frame, { parts, dimensions }) {
  for (const part of parts.length > 1 ? parts : []) {
    const joints = part.map((joint) => frame.subarray(joint * dimensions, (joint + 1) * dimensions));
    const values = joints.flatMap((joint) => [...joint]);
    const marked = values.every(Number.isFinite) && !isTracked(values, dimensions);
    if (marked || !joints.some(([x]) => Number.isFinite(x))) joints.forEach((joint) => joint.fill(0));
  }
  return frame;
}

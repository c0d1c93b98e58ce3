/** Hand gestures in a browser, from a model that `hgr export` wrote. docs/web.md of hgr_jax is the manual. */

/** One frame: `[joint][xyz]`, or the same numbers flat. A lost frame is null, NaN, or one value throughout. */
export type Frame = ArrayLike<ArrayLike<number>> | ArrayLike<number> | null;

export type Side = "left" | "right";

/** One gesture. Frames count from 0 as they were pushed, and `end` is exclusive. */
export interface GestureEvent {
  label: string;
  start: number;
  end: number;
  /** The frame whose arrival produced the event. */
  decided: number;
  score: number;
}

export interface CameraEvent extends GestureEvent {
  /** The performer's own hand, or `both` for a model of two hands. */
  hand: Side | "both";
  /** The second at which the event was decided. */
  time: number;
}

export interface Prediction {
  label: string;
  score: number;
}

/** These describe frames that differ from the training data's. */
export interface FrameOptions {
  hand?: Side;
  /** The model's own skeleton, which is the default, or `mediapipe`; for two hands, `mediapipe_two_hands`. */
  skeleton?: string;
}

export interface StreamOptions extends FrameOptions {
  /** The rate of frames that come without times. By default it is the model's. */
  fps?: number;
}

/** One hand's frames as they come. Calls take effect in their order, whether or not each is awaited. */
export interface Stream {
  /** The provisional label of the gesture under way. */
  readonly current: string | null;
  /** `time` is in seconds. Give it for every frame or for none. Bad input leaves the stream as it was. */
  push(frame: Frame, time?: number): Promise<GestureEvent[]>;
  /** Ends a gesture that is still open, as if the hand had left. The stream may go on afterwards. */
  flush(): Promise<GestureEvent[]>;
}

/** What is read of the result of MediaPipe's `HandLandmarker`. */
export interface Landmarks {
  landmarks: { x: number; y: number; z: number }[][];
  handedness: { categoryName: string; score: number }[][];
}

export interface Size {
  width: number;
  height: number;
}

export interface CameraOptions {
  /** Flips the landmarks, so that left and right are those of someone who faces the camera. The default is true. */
  mirror?: boolean;
  /** A classifier's answers below this are dropped. The default is 0.5. */
  minScore?: number;
  /** A classifier drops a movement that undoes the last one within this many seconds. The default is 1. */
  returnTime?: number;
}

export interface HandInView {
  hand: Side;
  /** Each joint's x and y in pixels, in the picture as `mirror` leaves it. */
  points: [number, number][];
  /** A detector's provisional label, or `moving` while a classifier's segment is under way. */
  current: string | null;
}

/** Follows every hand of one camera, as `hgr live` does. */
export interface Camera {
  /** The hands of the latest picture. */
  readonly hands: HandInView[];
  /** Takes what MediaPipe found in one picture that was not flipped, with its time in seconds. */
  push(result: Landmarks, time: number, size: Size): Promise<CameraEvent[]>;
  /** Ends the gestures that are still open. */
  flush(): Promise<CameraEvent[]>;
}

/** From a user's frames to the model's, and from its labels back. */
export interface Conversion {
  joints: number;
  dimensions: number;
  /** The joints of each hand or body. */
  parts: number[][];
  /** Each value of the model's frame, as a sum of `[place in the flat frame, weight]`. */
  values: [number, number][][];
  labels: string[];
}

/** The JSON beside the ONNX file. The keys that only one kind of model has are absent from the other's. */
export interface Description {
  format_version: number;
  kind: "detector" | "classifier";
  method: string;
  labels: string[];
  skeleton: { name: string; joints: string[]; parents: number[]; dimensions: number };
  fps: number;
  hand: Side | "both";
  early: boolean;
  state_size: number;
  flush_frames: number;
  /** Text in place of a conversion says why there is none. */
  conversions: Record<"own" | "camera", Record<Side | "default", Conversion | string>>;
  /** How a camera's hands are given to the model: both `together` or each by itself, and the other one mirrored or not. */
  camera: { skeleton: string; together: boolean; mirrors: boolean };
}

interface BaseModel {
  readonly description: Description;
  readonly labels: string[];
  camera(options?: CameraOptions): Camera;
  /** Frees the model's memory. */
  release(): Promise<void>;
}

export interface Detector extends BaseModel {
  readonly kind: "detector";
  stream(options?: StreamOptions): Stream;
  /** The events of a whole recording: those of pushing each frame and flushing. */
  detect(frames: ArrayLike<Frame>, options?: StreamOptions & { times?: ArrayLike<number> }): Promise<GestureEvent[]>;
}

export interface Classifier extends BaseModel {
  readonly kind: "classifier";
  /** Labels one clip of evenly spaced frames, perhaps as `unknown`. A clip with no tracked frame is refused. */
  classify(frames: ArrayLike<Frame>, options?: FrameOptions): Promise<Prediction>;
}

export interface LoadOptions {
  /** The module `onnxruntime-web`, if you bundle it yourself. By default it comes from `vendor/`. */
  runtime?: unknown;
}

/** Opens an ONNX file and the description beside it. By default that is the `model.onnx` beside this module. */
export function load(url?: string | URL, options?: LoadOptions): Promise<Detector | Classifier>;

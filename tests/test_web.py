"""The web export in Chromium: its module against the library, and its page with real footage as the camera."""

import base64
import dataclasses
import json
import re
import shutil
from pathlib import Path

import browser
import jax.numpy as jnp
import numpy as np
import pytest
from tiny_method import tiny_config
from webcam import FLOOR, film, path, real_landmarker

import hgr_jax as hgr
from hgr_jax.apps.geometry import OTHER_HAND
from hgr_jax.apps.recognition import Recognizer
from hgr_jax.data.simulator import simulate_recording
from hgr_jax.data.task import Task
from hgr_jax.inference.saved import bind
from hgr_jax.methods.detection import FINAL, Output

pytest.importorskip("playwright")
pytestmark = pytest.mark.skipif(not (browser.find_chromium() and shutil.which("npm")), reason="needs Chromium and npm")

CLASSES = ("go left", "go right", "stay")
HAND = Task(hgr.get_skeleton("shrec17"), 30.0, CLASSES, CLASSES, mirrors=("go right", "go left", "stay"), hand="right")
PAIR = dataclasses.replace(HAND, skeleton=hgr.get_skeleton("mediapipe_two_hands"), hand=None)
BODIES = dataclasses.replace(HAND, skeleton=dataclasses.replace(hgr.get_skeleton("sbu"), dimensions=2), fps=15.0)


def mix(frame):
    """A number that any change to a frame's shape changes."""
    return ((frame - frame.mean(0)).ravel() * np.sin(np.arange(frame.size))).sum()


class Untrained:
    def init(self, key):
        return {}

    def phases(self):
        return []


class Witness(Untrained, hgr.DetectorMethod):
    """It reports every seventh frame, and the end of a track, with a score that depends on each frame so far."""

    answers_early = True

    def apply(self, variables, frames):
        return frames

    def init_memory(self):
        return jnp.float32(0)

    def observe(self, variables, memory, time, track, mode=FINAL):
        memory = 0.8 * memory + mix(track.frame) + 0.01 * track.lost
        label = jnp.where((time % 7 == 6) | (track.lost == 5), time // 7 % 3, -1)
        return memory, Output(label, jnp.maximum(time - 6, 0), time - 1, memory, time % 4 - 1)


class Travel(Untrained, hgr.ClassifierMethod):
    """It names a clip by the way that the hand has gone, and its score depends on each frame."""

    def apply(self, variables, frames, length=None):
        frames = jnp.where((jnp.arange(len(frames)) < length)[:, None, None] & jnp.isfinite(frames), frames, 0)
        way = (frames.sum(0) / length - frames[0]).mean(0)[0]
        return jnp.stack([-30 * way, 30 * way, mix(frames[0])])


def build(method, task):
    return bind(method(tiny_config(hand="right"), task), {})


MODELS = {"final": build(Witness, HAND), "early": build(Witness, HAND), "clips": build(Travel, HAND)}
MODELS |= {"pair": build(Witness, PAIR), "pair_clips": build(Travel, PAIR)}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the module, the model of two flat bodies, and an ONNX file of each of `MODELS`."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder.parent / "cache"))
        hgr.export_model(build(Witness, BODIES), folder, format="web")
    for name, model in MODELS.items():
        hgr.export_model(model, folder / f"{name}.onnx", early=name == "early")
    return folder


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def run(site, chromium):
    """Runs JavaScript that has `model` and the given values, and returns its result."""
    with browser.serve(site) as (address, _), chromium.new_page() as page:
        page.goto(address)

        def run(name, code, **values):
            text = json.dumps(values, default=np.ndarray.tolist).replace("NaN", "null").replace("Infinity", "1e999")
            program = f"""async (text) => {{
              const {{ {", ".join(values)} }} = JSON.parse(text);
              const model = await (window["{name}"] ??= (await import("/hgr.js")).load("{name}.onnx"));
              const refusal = async (call) => {{ try {{ await call(); }} catch (error) {{ return error.message; }} }};
              {code}
            }}"""
            return json.loads(page.evaluate(f"async (text) => JSON.stringify(await ({program})(text))", text))

        yield run


def assert_same(found, expected):
    """Both are lists of dictionaries with a `score`."""
    assert len(expected) > 3
    assert [row | {"score": 0} for row in found] == [row | {"score": 0} for row in expected]
    np.testing.assert_allclose(*([row["score"] for row in rows] for rows in (found, expected)), atol=2e-5)


def rows(events):
    return [*map(dataclasses.asdict, events)]


def with_losses(frames):
    frames = np.float32(frames)
    frames[20:23], frames[40:42], frames[60], frames[70, 3, 1], frames[90:125] = np.nan, 0, -1, np.nan, np.nan
    return frames


def uneven_times(count):
    """A camera's jitter, some frames at one time, a pause that is bridged and two that are not."""
    pauses = np.random.default_rng(0).uniform(0.01, 0.08, count)
    pauses[[30, 31, 50, 80, 150]] = 0, 0, 0.25, 0.31, 1e4
    return 1.7e9 + pauses.cumsum()


@pytest.mark.parametrize("name", ["final", "early"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fps": 50},
        {"fps": 12.5, "hand": "left"},
        {"times": uneven_times(200)},
        {"times": np.arange(200) / 30, "skeleton": "mediapipe"},
        {"times": uneven_times(200), "skeleton": "mediapipe", "hand": "left"},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_module_gives_the_events_of_detect(run, name, options):
    frames = with_losses(simulate_recording(0, options.get("skeleton", "shrec17"), gestures=3).frames[:200])
    found = run(name, "return model.detect(frames, options)", frames=frames, options=options)
    assert_same(found, rows(MODELS[name].detect(frames, **options, early=name == "early")))


def test_two_flat_bodies_get_the_module_and_no_page(site, run):
    assert not list(site.glob("*.html")) and not list(site.glob("vendor/mediapipe*"))
    random = np.random.default_rng(0)
    frames = with_losses(random.normal(size=(30, 2)) + random.normal(0, 0.02, (200, 30, 2)))
    frames[130:140, 15:], frames[160:170, :15] = np.nan, -1
    stream, times = build(Witness, BODIES).stream(hand="left"), uneven_times(200)
    code = "return model.detect(frames.map((frame) => frame.flat()), {times, hand: 'left'})"
    assert_same(
        run("model", code, frames=frames, times=times), rows(stream.extend(frames, times=times) + stream.flush())
    )
    assert "mediapipe_two_hands lacks" in run("model", "return refusal(() => model.camera())")


def test_a_stream_goes_on_after_a_flush_and_after_bad_input_and_needs_no_await(run):
    frames, times = simulate_recording(0, "shrec17", gestures=1).frames[:60], np.arange(60) / 24
    code = """
      const [stream, buffer, calls, refusals] = [model.stream(), new Float32Array(66), [], []];
      frames.forEach((frame, at) => {
        buffer.set(frame.flat());
        calls.push(stream.push(at === 9 ? null : buffer, times[at]));
        if (at === 33) calls.push(stream.flush(), stream.flush());
        const objects = frame.map(([x, y, z]) => ({x, y, z}));
        const bad = [[buffer], [buffer, 0], [buffer, NaN], [frame.slice(1), 9], [objects, 9], [undefined, 9]];
        if (at === 20) refusals.push(...bad.map((each) => refusal(() => stream.push(...each))));
      });
      return [(await Promise.all(calls)).flat(), stream.current, await Promise.all(refusals)];"""
    found, current, refusals = run("final", code, frames=frames, times=times)
    stream, frames[9] = MODELS["final"].stream(), np.nan
    expected = stream.extend(frames[:34], times=times[:34]) + stream.flush()
    assert_same(found, rows(expected + stream.extend(frames[34:], times=times[34:])))
    assert current == stream.current is not None
    causes = ["with every frame", "frame 21 is 0", "frame 21 is NaN", *["22 joints of 3 numbers"] * 3]
    assert [cause in refusal for cause, refusal in zip(causes, refusals, strict=True)] == [True] * 6


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("model.detect(Array(20).fill(null), {times: [...Array(20).keys()].map((n) => 33 * n)})", "33 s apart"),
        ("model.detect([null], {times: [0, 1]})", "1 frames, but 2 times"),
        ("model.stream({fps: 0})", "between 4 and 10000"),
        ("model.stream({hand: 'Left'})", "left or right"),
        ("model.stream({skeleton: 'leap'})", "shrec17 or mediapipe"),
        ("model.camera().push({landmarks: [], handedness: []}, 0, {width: 0, height: 0})", "picture's size"),
        ("model.camera().push([], 0, {width: 4, height: 3})", "whole result"),
        ("import('/hgr.js').then(({load}) => load('none.onnx'))", "could not be loaded (404)"),
    ],
)
def test_bad_input_is_refused_with_its_cause(run, call, cause):
    assert cause in run("final", f"return refusal(() => {call})")


def test_a_classifier_gives_the_answers_of_classify(run):
    frames = simulate_recording(1, gestures=8).frames
    clips = [frames[at : at + length] for at, length in ((0, 1), (30, 60), (100, 300), (300, 45))]
    for options in ({"skeleton": "mediapipe"}, {"skeleton": "mediapipe", "hand": "left"}):
        code = "return Promise.all(clips.map((clip) => model.classify(clip, options)))"
        expected = [prediction._asdict() for prediction in MODELS["clips"].classify(clips, **options)]
        assert_same(run("clips", code, clips=clips, options=options), expected)
    for clip in ("[]", "[null, null]"):
        assert "no tracked frame" in run("clips", f"return refusal(() => model.classify({clip}))")


def scene():
    """Two hands that cross, come and go at the lower edge, return at once, are missed and are taken for the other."""
    random, films = np.random.default_rng(0), []
    for side in OTHER_HAND:
        places = random.uniform((0.2, 0.3), (0.8, 1.05), (12, 2))
        strokes = ([(random.uniform(0.3, 0.6), place), random.uniform(0.1, 0.9)] for place in places)
        back = [(0.4, (0.3, 0.5)), 1.5, (0.3, (0.7, 0.5)), 0.5, (0.5, (0.3, 0.5)), 1.5]
        films.append(film(path((0.5, 1.1), 0.2, *back, *(leg for legs in strokes for leg in legs)), side))
    pictures = [[*one, *other] for one, other in zip(films[0][90:], films[1], strict=False)]
    for number, hands in enumerate(pictures):
        hands[:] = [hands[at] for at in random.permutation(len(hands)) if random.random() > 0.05]
        hands[:] = [hand._replace(rightness=1 - hand.rightness) if random.random() < 0.1 else hand for hand in hands]
        hands += hands[:1] * (number % 50 == 0)
    return pictures


def as_mediapipe(hands, mirror):
    """Its result for a 4:3 picture in which, once that is flipped or not, these are the sightings."""
    places = ((hand.frame - (0.5, 0.5, 0)) / (-1 if mirror else 1, 0.75, 1) + (0.5, 0.5, 0) for hand in hands)
    names = ["Left", "Right"][:: 1 if mirror else -1]
    return {
        "landmarks": [[dict(zip("xyz", joint, strict=True)) for joint in frame.tolist()] for frame in places],
        "handedness": [
            [{"categoryName": names[hand.rightness > 0.5], "score": max(hand.rightness, 1 - hand.rightness)}]
            for hand in hands
        ],
    }


@pytest.mark.parametrize(
    ("name", "mirror"),
    [("final", True), ("early", False), ("clips", True), ("clips", False), ("pair", True), ("pair_clips", False)],
)
def test_a_camera_gives_the_events_of_live(run, name, mirror):
    pictures, recognizer = scene(), Recognizer(MODELS[name], early=name == "early")
    times = np.arange(len(pictures)) / 30 + np.random.default_rng(0).uniform(0, 0.01, len(pictures))
    found = [each for at, hands in enumerate(pictures) for each in recognizer.push(hands, at, times[at], FLOOR)]
    expected = [
        dataclasses.asdict(event)
        | {"hand": side if mirror else OTHER_HAND.get(side, side), "time": times[event.decided]}
        for event, side, *_ in found + recognizer.flush()
    ]
    code = """
      const camera = model.camera({mirror});
      const calls = results.map((result, at) => camera.push(result, times[at], {width: 640, height: 480}));
      return (await Promise.all([...calls, camera.flush()])).flat();"""
    results = [as_mediapipe(hands, mirror) for hands in pictures]
    assert_same(run(name, code, results=results, times=times, mirror=mirror), expected)
    assert {row["hand"] for row in expected} == ({"both"} if "pair" in name else {"left", "right"})


def test_a_camera_may_start_slowly_but_not_count_in_milliseconds(run):
    code = """
      const [none, size] = [{landmarks: [], handedness: []}, {width: 4, height: 3}];
      const push = async (camera) => {
        for (let n = 0; n < 20; n++) await camera.push(none, pause * n, size);
      };
      return (await refusal(() => push(model.camera()))) ?? null;"""
    assert run("final", code, pause=0.5) is None
    assert "Give seconds" in run("final", code, pause=33)


def test_the_manuals_example_runs(site, run):
    manual = (Path(__file__).parent.parent / "docs/web.md").read_text("utf-8")
    example = re.search(r"```js\n(.*?)```", manual, re.DOTALL)[1].replace("load()", "load('final.onnx')")
    frames, times = simulate_recording(0, "shrec17", gestures=1).frames[:40], np.arange(40) / 24
    recording = json.dumps([{"frame": frame.tolist(), "time": time} for frame, time in zip(frames, times, strict=True)])
    start = (
        f"export const said = [];\nconst console = {{log: (...words) => said.push(words)}}, recording = {recording};"
    )
    (site / "example.js").write_text(start + example, "utf-8")
    events = MODELS["final"].detect(frames, times=times)
    assert run("final", "return (await import('/example.js')).said") == [[e.label, e.start, e.end] for e in events]


# A camera that takes its next picture only when the page asks, so that a slow machine drops none. When it has no more,
# it is unplugged.
PATIENT_CAMERA = """(pictures) => {
  const pen = document.createElement("canvas").getContext("2d");
  const ask = HTMLVideoElement.prototype.requestVideoFrameCallback;
  let track, number = 0;
  const show = async (text) => {
    const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(text), (sign) => sign.charCodeAt(0))]));
    Object.assign(pen.canvas, {width: picture.width, height: picture.height});
    pen.drawImage(picture, 0, 0);
  };
  navigator.mediaDevices.getUserMedia = async () => {
    await show(pictures[0][1]);
    return new MediaStream([track = pen.canvas.captureStream().getVideoTracks()[0]]);
  };
  HTMLVideoElement.prototype.requestVideoFrameCallback = function (callback) {
    if (number === pictures.length) return track.dispatchEvent(new Event("ended"));
    const [captureTime, text] = pictures[number++];
    show(text).then(() => ask.call(this, (now) => callback(now, {captureTime})));
  };
}"""
# Each way is tried on each server, and the browser's own report of it is awaited.
LEAKS = """(addresses) => new Promise((resolve) => {
  const ways = [
    (url) => fetch(url, {method: "POST", body: "x", mode: "no-cors"}).catch(() => {}),
    (url) => navigator.sendBeacon(url, "x"),
    (url) => new WebSocket(url.replace("http", "ws")),
    (url) => new Image().src = url,
    (url) => import(url).catch(() => {}),
  ];
  const refused = new Set();
  document.addEventListener("securitypolicyviolation", ({blockedURI}) => {
    if (refused.add(blockedURI).size === ways.length * addresses.length) resolve(refused.size);
  });
  setTimeout(() => resolve(refused.size), 10000);
  addresses.forEach((address) => ways.forEach((way, at) => way(`${address}/leak${at}`)));
})"""


@pytest.fixture(scope="module")
def page_folder(site, tmp_path_factory):
    """The built-in model's export, with markup in each label."""
    folder, model = tmp_path_factory.mktemp("page"), hgr.load("webcam")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(site.parent / "cache"))
        hgr.export_model(model, folder, format="web", landmarker=real_landmarker())
    text = (folder / "model.onnx.json").read_text("utf-8")
    for label in model.labels:
        text = text.replace(f'"{label}"', f'"<i>{label}"')
    (folder / "model.onnx.json").write_text(text, "utf-8")
    return folder


def test_the_page_names_each_swipe_as_text_and_sends_nothing(page_folder, chromium, real_data):
    cv2, pictures = pytest.importorskip("cv2", exc_type=ImportError), []
    for number, name in enumerate(("swipe_left", "swipe_up")):
        shots, fps = browser.read_video(real_data / "video" / f"{name}.mp4")
        shots, fps = shots[::2], fps / 2  # MediaPipe is slow without a GPU.
        times = 1000 * (1 + 10 * number + np.append(np.arange(len(shots)) / fps, 5))
        encoded = (base64.b64encode(cv2.imencode(".jpg", shot)[1]).decode() for shot in [*shots, 0 * shots[0]])
        pictures += zip(times.tolist(), encoded, strict=True)
    with browser.serve(page_folder) as (address, asked), chromium.new_page() as page:
        page.add_init_script(f"({PATIENT_CAMERA})({json.dumps(pictures)})")
        page.add_init_script("refused = []; addEventListener('securitypolicyviolation', (e) => refused.push(e.type))")
        page.goto(f"{address}/?mirror=0&hands=1")
        page.locator("#retry").wait_for(timeout=300_000)
        assert "camera has stopped" in page.inner_text("#status")
        assert page.locator("#events b").all_inner_texts() == ["<i>Swipe Up", "<i>Swipe Left"]
        assert "<i>Fist" in page.locator("#labels li").all_inner_texts() and not page.locator("i").count()
        assert page.evaluate("refused") == []  # Nothing has even tried.
        assert page.evaluate(LEAKS, [address]) == 5
    files = (file.relative_to(page_folder).as_posix() for file in page_folder.rglob("*.*"))
    assert set(asked) <= {"GET /?mirror=0&hands=1", *(f"GET /{file}" for file in files)}


def without_mediapipe(page):
    """It takes seconds to start, and no picture gets as far as it."""
    module = "export const HandLandmarker = {createFromOptions: () => ({detectForVideo() {}})}"
    page.route("**/vendor/mediapipe.js", lambda route: route.fulfill(body=module, content_type="text/javascript"))


def test_a_refused_camera_is_explained(page_folder, chromium):
    with browser.serve(page_folder) as (address, _), chromium.new_page() as page:
        without_mediapipe(page)
        page.goto(address)
        page.locator("#retry").wait_for(timeout=300_000)
        assert page.inner_text("#status").startswith("The camera was refused. Allow it")


def test_a_page_that_lacks_a_file_names_it_and_reaches_no_other_server(page_folder, chromium, tmp_path):
    with (
        browser.serve(page_folder) as (address, _),
        browser.serve(tmp_path) as (other, asked),
        chromium.new_page() as page,
    ):
        page.route("**/model.onnx", lambda route: route.fulfill(status=404))
        without_mediapipe(page)
        page.goto(address)
        page.locator("#retry").wait_for()
        assert "model.onnx could not be loaded" in page.inner_text("#status")
        assert page.evaluate(LEAKS, [other]) == 5 and not asked


def test_a_page_that_is_opened_as_a_file_says_how_to_serve_it(page_folder, chromium):
    with chromium.new_page() as page:
        page.goto((page_folder / "index.html").as_uri())
        assert "http.server" in page.inner_text("#status")


def test_the_packages_hold_no_address_of_a_metrics_service(page_folder):
    for file in page_folder.glob("vendor/*.*"):
        assert not re.search(rb"//[\w.]*(?:googleapis\.com|data\.microsoft\.com|play\.google\.com)", file.read_bytes())

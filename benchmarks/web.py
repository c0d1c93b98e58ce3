"""Compares the web export's module with `detect`, times it, and shows videos to its page as a camera.

    python benchmarks/web.py FOLDER MODEL [--recordings FILE...] [--videos VIDEO...]

FOLDER is what `hgr export MODEL --format web` wrote. Needs Playwright and Chromium, and for videos the extra `live`.
"""

import argparse
import dataclasses
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import describe_machine

import hgr_jax as hgr
from hgr_jax.data.recordings import read_recording

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import browser

# A browser's clock is too coarse for one push, so they are timed in rounds.
PUSHES = """async (recording) => {
  const [frames, times] = JSON.parse(recording);
  window.model ??= await (await import("/hgr.js")).load();
  const [stream, events, rounds] = [model.stream(), [], []];
  let began = performance.now();
  for (const [at, frame] of frames.entries()) {
    events.push(...(await stream.push(frame, times?.[at])));
    if (at % 50 === 49) rounds.push(-(began - (began = performance.now())) / 50);
  }
  return [[...events, ...(await stream.flush())], rounds];
}"""
DARK_SECONDS, ROUNDS = 1, 5


def push_recordings(address, model, files, early):
    same, counts, largest, milliseconds = 0, np.zeros(2, int), 0.0, []
    with browser.chromium() as chromium:
        page = chromium.new_page()
        page.goto(f"{address}/lib/")  # Any page will do that does not run the camera.
        for file in files:
            recording = read_recording(file, model.skeleton)
            frames = [frame.tolist() if np.isfinite(frame).all() else None for frame in recording.frames]
            times = None if recording.times is None else recording.times.tolist()
            found, rounds = page.evaluate(PUSHES, json.dumps([frames, times]))
            found = [tuple(event.values()) for event in found]
            expected = [*map(dataclasses.astuple, model.detect(recording.frames, times=times, early=early))]
            if [event[:4] for event in found] == [event[:4] for event in expected]:
                same += 1
                largest = max([largest, *(abs(a[4] - b[4]) for a, b in zip(found, expected, strict=True))])
            counts += len(found), len(expected)
            milliseconds += rounds
        print(
            f"Chromium {chromium.version}: the same labels, starts, ends and decided frames in {same} of {len(files)} "
            f"recordings; {counts[0]} events against {counts[1]}; scores differ by at most {largest:.1e}\n"
            f"A push takes {np.mean(milliseconds):.3f} ms on average. In rounds of 50 the median is "
            f"{np.median(milliseconds):.3f} and the 99th percentile {np.percentile(milliseconds, 99):.3f}."
        )


def show_video(address, video, query):
    """The video plays in real time, so the page drops the frames that it has no time for."""
    pictures, fps = browser.read_video(video)
    with (
        tempfile.TemporaryDirectory() as scratch,
        browser.chromium(browser.write_camera(video, Path(scratch, "camera.y4m"), DARK_SECONDS)) as chromium,
    ):
        page = chromium.new_page()
        page.goto(f"{address}/?{query}")
        page.locator("#rate", has_text="frames").wait_for()
        page.wait_for_timeout(1000 * (ROUNDS * (DARK_SECONDS + len(pictures) / fps) + DARK_SECONDS / 2))
        labels = page.locator("#events b").all_inner_texts()[::-1]
        print(f"{video.name}, {ROUNDS} times: {', '.join(labels) or 'no event'}. {page.inner_text('#rate')}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--recordings", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--videos", nargs="+", default=[], type=Path, metavar="VIDEO")
    parser.add_argument("--query", default="mirror=0", help="the page's options (default: mirror=0)")
    args = parser.parse_args()
    print(describe_machine())
    with browser.serve(args.folder) as (address, _):
        if args.recordings:
            early = json.loads((args.folder / "model.onnx.json").read_bytes())["early"]
            push_recordings(address, hgr.load(args.model), args.recordings, early)
        for video in args.videos:
            show_video(address, video, args.query)


if __name__ == "__main__":
    main()

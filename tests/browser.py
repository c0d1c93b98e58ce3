"""Headless Chromium, a local server, and a video as the camera. The tests and `benchmarks/web.py` share them."""

import contextlib
import functools
import http.server
import os
import shutil
import threading

import numpy as np

# Chromium is kept off the network: it looks up no name, and fetches nothing of its own.
FLAGS = (
    *("--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
    # MediaPipe needs WebGL, and no real camera is ever opened.
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--use-fake-device-for-media-stream"),
)


def find_chromium():
    return shutil.which(os.environ.get("HGR_TEST_CHROMIUM") or "chromium-headless-shell") or shutil.which("chromium")


@contextlib.contextmanager
def chromium(camera=None):
    """A browser. With the file `camera`, from `write_camera`, it lets pages see that in a loop. Else it refuses."""
    from playwright.sync_api import sync_playwright

    flags = [f"--use-file-for-fake-video-capture={camera}"] if camera else []
    flags.append("--use-fake-ui-for-media-stream" + ("" if camera else "=deny"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=[*FLAGS, *flags])


@contextlib.contextmanager
def serve(folder):
    """Yields the address of a server for the folder, and the list of the requests that it gets."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(f"{self.command} {self.path}")

        def log_error(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def read_video(path):
    """Its pictures in OpenCV's colour order, and its frame rate."""
    import cv2

    video, pictures = cv2.VideoCapture(str(path)), []
    while (shot := video.read())[0]:
        pictures.append(shot[1])
    return pictures, video.get(cv2.CAP_PROP_FPS)


def write_camera(video, path, dark_seconds):
    """A video in the form that Chromium takes as a camera, after some darkness that parts the rounds of its loop."""
    import cv2

    pictures, fps = read_video(video)
    height, width, _ = pictures[0].shape
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F{round(fps)}:1 Ip A1:1 C420mpeg2\n".encode())
        for picture in [np.zeros_like(pictures[0])] * round(dark_seconds * fps) + pictures:
            file.write(b"FRAME\n" + cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420).tobytes())
    return path

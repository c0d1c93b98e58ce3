"""The views of a clip drawn by Vispy, the library that the e2eET paper renders with.

It is set up for speed: one off-screen canvas, framebuffer and set of visuals serve every clip, the views are tiles of
one frame that is read back once, and NumPy and SciPy do the geometry. There is no scene graph.

Needs `pip install vispy` and, on Debian, `apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libfontconfig1`.
"""

import gc
import os

import numpy as np
from scipy.interpolate import CubicSpline

from hgr_jax.ops.render import joint_colors
from hgr_jax.ops.views import view_cameras

# Mesa reads this as it loads: render without a display.
os.environ.setdefault("EGL_PLATFORM", "surfaceless")

from vispy import app, gloo, visuals
from vispy.visuals.transforms import STTransform


class VispyViews:
    """Call it with a clip `[time, joint, xyz]` without gaps, for `uint8` pictures `[view, size, size, 3]`."""

    def __init__(self, skeleton, views, *, size=224, steps=250, padding=0.125):
        self.size, self.steps, self.padding = size, steps, padding
        self.cameras = view_cameras(skeleton, views)
        self.tips, self.bones = list(skeleton.tips), np.array(skeleton.bones)
        count, scale = len(views), size / 960

        colors = np.pad(joint_colors(skeleton), [(0, 0), (0, 1)], constant_values=1)
        trails = np.tile(colors[self.tips], (steps, 1, 1))
        trails[..., 3] = np.linspace(0.1, 1, steps)[:, None]
        self.dot_colors = np.tile(np.concatenate([trails.reshape(-1, 4), colors]), (count, 1))
        self.dot_sizes = np.tile(np.repeat([5 * scale, 9 * scale], [steps * len(self.tips), len(colors)]), count)
        bone_colors = np.tile(colors[self.bones[:, 1]].repeat(2, 0), (count, 1))

        self.canvas = app.Canvas(size=(size, count * size), app="egl", show=False)
        self.canvas.set_current()
        self.frame = gloo.FrameBuffer(gloo.RenderBuffer((count * size, size, 4)))
        self.dots = visuals.MarkersVisual()
        self.lines = visuals.LineVisual(color=bone_colors, connect="segments", width=max(4 * scale, 1), method="gl")
        for visual in (self.dots, self.lines):
            visual.transform = STTransform(scale=(size, size))
            visual.transforms.configure(canvas=self.canvas, viewport=(0, 0, size, count * size))
            visual.set_gl_state("translucent", depth_test=False)

    @property
    def renderer(self):
        """The name of the OpenGL implementation."""
        return gloo.gl.glGetParameter(gloo.gl.GL_RENDERER)

    def close(self):
        """Frees the visuals and the canvas. Left to the interpreter's exit, Vispy prints errors as it does so."""
        self.canvas.close()
        del self.dots, self.lines, self.frame, self.canvas
        gc.collect()

    def __call__(self, frames):
        count = len(self.cameras)
        trails = CubicSpline(np.linspace(0, 1, len(frames)), frames[:, self.tips])(np.linspace(0, 1, self.steps))
        points = np.concatenate([trails.reshape(-1, 3), frames[-1]]) @ self.cameras.swapaxes(1, 2)
        low, high = points.min(1, keepdims=True), points.max(1, keepdims=True)
        points = 0.5 + (points - (low + high) / 2) * (1, -1) / ((high - low).max() * (1 + self.padding))
        points[..., 1] += np.arange(count)[:, None]
        points = points.astype(np.float32)

        self.canvas.set_current()
        self.dots.set_data(points.reshape(-1, 2), size=self.dot_sizes, face_color=self.dot_colors, edge_width=0)
        self.lines.set_data(points[:, -frames.shape[1] :][:, self.bones].reshape(-1, 2))
        with self.frame:
            gloo.set_viewport(0, 0, self.size, count * self.size)
            gloo.clear("black")
            self.dots.draw()
            self.lines.draw()
            return self.frame.read()[..., :3].reshape(count, self.size, self.size, 3)

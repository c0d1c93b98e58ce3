"""What `hgr live` shows: the picture with its hands, and a panel of results beside it."""

import collections

import numpy as np

from hgr_jax.apps.drawing import AMBER, DARK, GREEN, GREY, HEIGHT, WHITE, Colour, Pen, draw_hand, scaled
from hgr_jax.apps.geometry import BOTH
from hgr_jax.apps.inspector import VIEW_PIXELS, Details, Inspector
from hgr_jax.apps.recognition import Found, Recognizer
from hgr_jax.apps.sources import Shot

_PANEL, _EDGE, _LINE = 330, 15, 22  # Pixels.
_RECENT = 5
_TRAIL_SECONDS = 0.8
_ANNOUNCED_SECONDS = 1.5


class Overlay:
    """Draws each shot. For e2eET it adds the views and the heads of the latest event."""

    def __init__(self, recognizer: Recognizer, pen: Pen) -> None:
        self._recognizer, self._pen, classifier = recognizer, pen, recognizer.classifier
        self._inspector = Inspector(classifier) if classifier and hasattr(classifier.method, "head_names") else None
        self._recent: collections.deque[tuple[Found, str, float]] = collections.deque(maxlen=_RECENT)
        self._details: Details | None = None
        self._arrivals: collections.deque[float] = collections.deque(maxlen=30)
        self._latency = self._answer = 0.0

    def note(self, found: Found, hand: str, shot: Shot, latency: float) -> None:
        """Takes an event, with the seconds from its shot to its label."""
        self._recent.appendleft((found, hand, shot.time))
        self._answer = latency
        if self._inspector and found.clip is not None:
            self._details = self._inspector(found.clip, found.side)

    def draw(self, shot: Shot, latency: float) -> np.ndarray:
        self._arrivals.append(shot.arrived)
        self._latency += (latency - self._latency) / min(len(self._arrivals), 10)
        picture, followers = scaled(shot.picture), self._recognizer.followers
        for trail, *_ in followers.values():
            draw_hand(picture, [moment.frame for moment in trail.since(shot.time - _TRAIL_SECONDS)])
        if self._recent and shot.time - self._recent[0][2] < _ANNOUNCED_SECONDS:
            self._pen.banner(picture, self._recent[0][0].event.label, 0, 36, GREEN)
        if not followers:
            self._pen.banner(picture, "No hand in view", HEIGHT - 33, 22, AMBER)
        return np.hstack([picture, self._panel()])

    def _panel(self) -> np.ndarray:
        panel = np.tile(np.array([DARK] * _PANEL, np.uint8), (HEIGHT, 1, 1))

        def row(y: int, text: str, colour: Colour, score: float | None = None, size: int = 16) -> None:
            self._pen.write(panel, text, _EDGE, y, size, colour, _PANEL - 2 * _EDGE - (0 if score is None else 45))
            if score is not None:
                self._pen.write(panel, f"{score:.2f}", _PANEL - _EDGE - 36, y, size, colour, _PANEL)

        fps = (len(self._arrivals) - 1) / max(self._arrivals[-1] - self._arrivals[0], 1e-6)
        answer = f", last label {1000 * self._answer:.0f} ms" if self._recent else ""
        row(26, f"{fps:.0f} fps, latency {1000 * self._latency:.0f} ms{answer}", GREY, size=15)
        now = ", ".join(self._recognizer.current())
        row(62, f"Now: {now}", AMBER if now else GREY, size=22)
        for place, (found, hand, _) in enumerate(self._recent):
            text = f"{found.event.label} ({hand} {'hands' if hand == BOTH else 'hand'})"
            row(96 + _LINE * place, text, GREY if place else WHITE, found.event.score)
        if self._details:
            top = 96 + _LINE * _RECENT
            for place, view in enumerate(self._details.views[:3]):
                left = _EDGE + place * (VIEW_PIXELS + 6)
                panel[top : top + VIEW_PIXELS, left : left + VIEW_PIXELS] = 255 * view[..., ::-1].clip(0, 1)
            for place, (name, head) in enumerate(self._details.heads.items(), 1):
                colour = GREEN if name == self._details.answering else WHITE
                row(top + VIEW_PIXELS + 4 + _LINE * place, f"{name}: {head.label}", colour, head.score)
        return panel

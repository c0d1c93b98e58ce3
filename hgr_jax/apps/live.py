"""The loop of `hgr live`."""

import logging
import time
from collections.abc import Callable

import numpy as np

from hgr_jax.apps.geometry import OTHER_HAND, floor_of
from hgr_jax.apps.landmarks import NO_HAND, Landmarker
from hgr_jax.apps.overlay import Overlay
from hgr_jax.apps.recognition import Found, Recognizer
from hgr_jax.apps.screen import QUIT, Show
from hgr_jax.apps.sources import Shot, Source
from hgr_jax.errors import HgrError
from hgr_jax.events import Event

_PATIENCE = 3.0  # Seconds before a user is told that no hand shows.

_log = logging.getLogger(__name__)


def watch(
    source: Source,
    landmarker: Landmarker,
    recognizer: Recognizer,
    report: Callable[[Event, str, float], None],
    *,
    overlay: Overlay | None = None,
    show: Show | None = None,
    write: Callable[[np.ndarray, float], None] | None = None,
) -> None:
    """Runs until the source ends or the user quits. Each event is reported with the performer's hand and its time."""
    began, count, seen, warned, interrupted = time.perf_counter(), 0, False, False, False
    shot: Shot | None = None

    def announce(events: list[Found], shot: Shot) -> None:
        for found in events:
            hand = found.side if source.mirrored else OTHER_HAND.get(found.side, found.side)
            report(found.event, hand, shot.time)
            if overlay:
                overlay.note(found, hand, shot, time.perf_counter() - shot.arrived)

    try:
        for shot in source.shots:
            count += 1
            sightings = landmarker(shot)
            events = recognizer.push(sightings, shot.number, shot.time, floor_of(shot.picture.shape))
            latency = time.perf_counter() - shot.arrived
            announce(events, shot)
            seen = seen or bool(sightings)
            if source.is_camera and shot.time > _PATIENCE and not (seen or warned):
                _log.warning("No hand is in view. %s", NO_HAND)
                warned = True
            if overlay:
                picture = overlay.draw(shot, latency)
                if write:
                    write(picture, shot.time)
                if show and show(picture) == QUIT:
                    break
    except KeyboardInterrupt:
        interrupted = True  # It may have come in the middle of a step.
        raise
    finally:  # A gesture still counts if the camera fails after it.
        if shot:
            announce([] if interrupted else recognizer.flush(), shot)
            rate = count / (time.perf_counter() - began)
            _log.info("%s: %d frames at %.0f fps, and %d dropped.", source.name, count, rate, shot.number + 1 - count)
    if not seen:
        raise HgrError(f"No hand was seen in {source.name}. {NO_HAND}")

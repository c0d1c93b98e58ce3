"""What a detector emits and what an annotation holds."""

import dataclasses

GAP_SECONDS = 0.3
"""A gap up to this long is bridged. A longer one ends the gesture, and the hand is then followed afresh."""


def gap_frames(fps: float) -> int:
    """The longest run of lost frames that is bridged."""
    return max(round(GAP_SECONDS * fps), 1)


@dataclasses.dataclass(frozen=True)
class Event:
    """One gesture in a recording. Frames count from 0 and `end` is exclusive.

    A final event comes once its gesture is over. An early one comes while it is under way, and ends at `decided + 1`.

    Attributes:
        decided: The frame whose arrival produced the event. None in an annotation.
        score: The detector's confidence, from 0 to 1. None in an annotation.
    """

    label: str
    start: int
    end: int
    decided: int | None = None
    score: float | None = None

"""Which predictions of one recording are hits and which are false, under each protocol.

Length is `end - start`. Cover is the overlap divided by the true gesture's length. Shares are compared as whole
numbers, so a cover of exactly one half never depends on rounding.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hgr_jax.events import Event

_BOTH_CONTESTS = ("ONE", "TWO", "THREE", "FOUR", "OK", "MENU", "LEFT", "RIGHT", "CIRCLE", "V", "CROSS", "GRAB", "PINCH")
CONTEST_LABELS = {
    "shrec21": (*_BOTH_CONTESTS, "TAP", "DENY", "KNOB", "EXPAND"),
    "shrec22": (*_BOTH_CONTESTS, "DENY", "WAVE", "KNOB"),
}


class Matches(NamedTuple):
    """The outcome for one recording. A prediction in neither list is one that the protocol excuses.

    Attributes:
        hits: (truth, prediction) pairs.
        false_events: The predictions that count as false positives.
    """

    hits: list[tuple[Event, Event]]
    false_events: list[Event]


def overlap(first: Event, second: Event) -> int:
    """The frames that two events share. Negative when there is a gap between them."""
    return min(first.end, second.end) - max(first.start, second.start)


def match_strict(truth: Sequence[Event], predictions: Sequence[Event]) -> Matches:
    """Matches predictions, in order, with the truths of one recording.

    A hit has the label of a truth not yet matched, covers at least half of it and is at most twice as long. Every
    other prediction is false.

    >>> hits, false_events = match_strict([Event("V", 10, 20)], [Event("V", 15, 25), Event("V", 10, 20)])
    >>> len(hits), len(false_events)
    (1, 1)
    """
    return _match_once(truth, predictions, excuse_partial=False)


def match_shrec22(truth: Sequence[Event], predictions: Sequence[Event]) -> Matches:
    """As `match_strict`, but a prediction that fails only by covering less than half of a truth is excused."""
    return _match_once(truth, predictions, excuse_partial=True)


def _match_once(truth: Sequence[Event], predictions: Sequence[Event], *, excuse_partial: bool) -> Matches:
    unmatched = list(truth)
    matches = Matches([], [])
    for prediction in predictions:
        excused = False
        for place, gesture in enumerate(unmatched):
            length = gesture.end - gesture.start
            if gesture.label != prediction.label or prediction.end - prediction.start > 2 * length:
                continue
            shared = overlap(gesture, prediction)
            if 2 * shared >= length:
                matches.hits.append((unmatched.pop(place), prediction))
                break
            excused |= excuse_partial and shared > 0
        else:
            if not excused:
                matches.false_events.append(prediction)
    return matches


def match_shrec21(truth: Sequence[Event], predictions: Sequence[Event]) -> Matches:
    """Judges each prediction by the first truth that it covers by more than half. A repeated hit is ignored."""
    found: set[int] = set()
    matches = Matches([], [])
    for prediction in predictions:
        place = _first_covered(truth, prediction)
        if place is None or truth[place].label != prediction.label:
            matches.false_events.append(prediction)
        elif place not in found:
            found.add(place)
            matches.hits.append((truth[place], prediction))
    return matches


def _first_covered(truth: Sequence[Event], prediction: Event) -> int | None:
    for place, gesture in enumerate(truth):
        if 2 * overlap(gesture, prediction) > gesture.end - gesture.start:
            return place
    return None


MATCHERS = {"shrec21": match_shrec21, "shrec22": match_shrec22, "strict": match_strict}


def blame(truth: Sequence[Event], false_event: Event, protocol: str) -> tuple[str, bool]:
    """Returns the class that a false event counts against, and whether it is a real gesture under a wrong label."""
    if protocol != "shrec21":
        return false_event.label, any(
            gesture.label != false_event.label and 2 * overlap(gesture, false_event) >= gesture.end - gesture.start
            for gesture in truth
        )
    place = _first_covered(truth, false_event)
    if place is not None:
        return truth[place].label, True
    # The organisers charge the recording's last truth, whatever was predicted and wherever it lies.
    return max(truth, key=lambda gesture: gesture.start, default=false_event).label, False

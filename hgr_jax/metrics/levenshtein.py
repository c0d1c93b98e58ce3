"""The score of IPN Hand, which compares the order of the labels and ignores their times."""

import collections
from collections.abc import Mapping, Sequence

from hgr_jax.events import Event


def levenshtein_accuracy(
    truth: Mapping[str, Sequence[Event]], predictions: Mapping[str, Sequence[Event]]
) -> float | None:
    """One minus the edits of all recordings over all their true gestures. Many false events make it negative."""

    def labels(events: Sequence[Event]) -> list[str]:
        return [event.label for event in sorted(events, key=lambda event: (event.start, event.end))]

    edits = sum(edit_distance(labels(events), labels(predictions.get(name, ()))) for name, events in truth.items())
    count = sum(map(len, truth.values()))
    return 1 - edits / count if count else None


def edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    """The fewest insertions, deletions and substitutions that turn one sequence into the other.

    A column of the usual table is kept as the bits at which it rises and falls (Myers 1999), since a long recording
    has thousands of events.

    >>> edit_distance("kitten", "sitting")
    3
    """
    places: dict[str, int] = collections.defaultdict(int)
    for place, label in enumerate(first):
        places[label] |= 1 << place
    every = (1 << len(first)) - 1
    rises, falls = every, 0
    for label in second:
        # Where a cell equals its diagonal neighbour, and where it is above or below the one in the column before.
        same = (((places[label] & rises) + rises) ^ rises) | places[label] | falls
        above, below = (falls | ~(same | rises)) << 1 | 1, (rises & same) << 1
        rises, falls = (below | ~(same | above)) & every, above & same & every
    return len(second) + rises.bit_count() - falls.bit_count()

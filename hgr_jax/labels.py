"""How a label is spelled, and what a mirror does to it."""

import re
import unicodedata
from collections.abc import Sequence

BACKGROUND = "background"
"""The label of clips that show idle motion."""

UNKNOWN = "unknown"
"""A classifier's answer for a clip that is like none of its classes."""

_PAIRS = [("left", "right"), ("cw", "ccw"), ("clockwise", "counterclockwise"), ("clockwise", "anticlockwise")]
_OPPOSITES = {*_PAIRS, *(pair[::-1] for pair in _PAIRS)}
_OTHER_SIDE = {"left": "right", "right": "left"}
_SIDED = {word for pair in _PAIRS for word in pair}
# Words of gestures that go to neither side. A swipe does, unless it says where else it goes.
_PLAIN_WORDS = """
    background idle none rest zero one two three four five twice double single whole open close closed hand hands palm
    finger fingers thumb thumbs index up down in out fist point victory peace shaka ok okay menu stop grab release pinch
    expand spread zoom tap click press push pull lift beckon snap clap wave shake deny circle cross knob v rock paper
    scissors approaching departing kicking pushing shaking hug hugging exchanging punching
"""
_PLAIN = re.compile(rf"(?:(?:swipe|scroll|slide|flick)(?:up|down|[xv+])|{'|'.join(_PLAIN_WORDS.split())}|[()])+")
_LONGEST_PLAIN = 40
NO_IMAGE = ""
"""The mirror image of a label that is known to have none among the labels."""

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\u2060\ufeff]")


def clean_label(text: str) -> str:
    """One spelling for text that looks the same: macOS, for one, stores an accent apart from its letter.

    >>> clean_label(" cafe\\u0301  au lait") == "caf\\u00e9 au lait"
    True
    """
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def listed(labels: Sequence[str], most: int = 8) -> str:
    """The first few labels, for a message.

    >>> listed(["a", "b", "c"], 2)
    "'a', 'b' and 1 more"
    """
    return ", ".join(map(repr, labels[:most])) + (f" and {len(labels) - most} more" if len(labels) > most else "")


def mirror_labels(labels: Sequence[str]) -> list[int | None]:
    """For each label, the index of the label that its mirror image has.

    A label that names no side or sense of rotation is its own image. One that does, and whose opposite is not among
    `labels`, has none.

    >>> mirror_labels(["Swipe Left", "Grab", "Swipe Right", "Rotation CW"])
    [2, 1, 0, None]
    """
    words = [_words(label) for label in labels]
    return [
        next((other for other, image in enumerate(words) if _are_images(own, image)), None)
        if _SIDED.intersection(own)
        else index
        for index, own in enumerate(words)
    ]


def named_mirrors(labels: Sequence[str]) -> dict[str, str | None]:
    """For each label its mirror image as far as its name shows it: a label, `NO_IMAGE`, or None if it does not.

    >>> named_mirrors(["swipeleft", "swiperight", "Thumbs Up", "Turn CW", "next"])
    {'swipeleft': 'swiperight', 'swiperight': 'swipeleft', 'Thumbs Up': 'Thumbs Up', 'Turn CW': '', 'next': None}
    """
    joined = {label: "".join(_words(label)) for label in labels}
    images: dict[str, str | None] = {}
    for (label, text), at in zip(joined.items(), mirror_labels(labels), strict=True):
        if at is None or labels[at] != label:
            images[label] = NO_IMAGE if at is None else labels[at]
        elif (opposite := re.sub("left|right", lambda side: _OTHER_SIDE[side[0]], text)) != text:
            images[label] = next((other for other in labels if joined[other] == opposite), None)
        else:
            images[label] = label if len(text) <= _LONGEST_PLAIN and _PLAIN.fullmatch(text) else None
    # Of `left`, `Left` and `right`, one would be left over.
    return {own: image if not image or images[image] == own else None for own, image in images.items()}


def _words(label: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()
    return re.findall(r"[^\W\d_]+|\d+|[^\w\s-]", re.sub(r"(counter|anti)[\s_-]+", r"\1", spaced))


def _are_images(first: list[str], second: list[str]) -> bool:
    return len(first) == len(second) and all(
        (a, b) in _OPPOSITES if a in _SIDED else a == b for a, b in zip(first, second, strict=True)
    )

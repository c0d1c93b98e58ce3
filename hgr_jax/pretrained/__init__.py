"""The saved models that are installed with the library, each in a folder beside this file."""

from pathlib import Path

from hgr_jax import storage

FOLDER = Path(__file__).resolve().parent
WEBCAM = "webcam"


def locate(model: str | Path) -> Path:
    """The folder that a MODEL stands for.

    The text `webcam` names the built-in model, unless the current folder has a saved model of that name. A `Path`, and
    `./webcam`, are always the user's own.
    """
    if model == WEBCAM and not Path(model, "model.json").exists():
        return FOLDER / WEBCAM
    return storage.locate(model)

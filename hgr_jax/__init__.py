"""Hand gesture recognition from skeletons.

The names below load on first use, so that commands which need no JAX start at once.
"""

import importlib
from typing import Any

_HOMES = {
    "Classifier": "inference.classifier",
    "ClassifierMethod": "methods.classification",
    "Clip": "data.types",
    "Dataset": "data.types",
    "Detector": "inference.detector",
    "DetectorMethod": "methods.detection",
    "Event": "events",
    "HgrError": "errors",
    "Phase": "methods.base",
    "Recording": "data.types",
    "Skeleton": "skeletons",
    "convert_dataset": "data.convert",
    "convert_frames": "data.convert",
    "TrainState": "training.step",
    "evaluate": "experiments.evaluate",
    "export_model": "export.write",
    "finetune": "experiments.finetune",
    "fit": "experiments.plan",
    "get_skeleton": "skeletons",
    "load": "inference.saved",
    "load_config": "config",
    "make_train_step": "training.step",
    "read_recording": "data.recordings",
    "rotate_frames": "data.camera",
    "save": "inference.saved",
    "sweep": "experiments.sweep",
    "train": "experiments.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""The recipe of the built-in model `webcam`. docs/webcam-model.md describes the streams, and gives its scores.

hgr train webcam --data webcam_streams --workdir runs/webcam

Without `--data` it learns from the simulator alone.
"""

from hgr_jax.config import load_config


def get_config():
    data = {"dataset": "webcam", "hand": "both", "keeps_classes": True, "validation_fraction": 0.04}
    network = {"width": 128, "layers": 3, "dropout": 0.05, "lags": (0.067, 0.2), "delay": 0.3, "verdict": 0.5}
    # The simulator has its own repeats and visits, and only its speed tells a swipe from other movement.
    samples = {"chunk": 4.8, "samples.spliced": 0.0, "samples.pauses": 0.0, "samples.visits": 0.06}
    augment = {"augment.speed": 0.15, "augment.warp": 0.2, "augment.performer.reach": 0.1, "augment.mirror": 0.5}
    augment |= {"augment.performer.rotation": 10.0, "augment.gaps": 0.05, "samples.near_gestures": 0.45}
    augment |= {"augment.performer.proportions": 0.2}
    fit = {"fit.batch_size": 24}
    fit |= {"fit.epochs": 20, "fit.steps_per_epoch": 500, "fit.learning_rate": 4e-3, "fit.weight_decay": 0.05}
    return load_config("streaming", data | network | samples | augment | fit)

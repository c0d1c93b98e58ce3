"""What `hgr quickstart` trains: the streaming detector on synthetic `mediapipe` hands, left and right."""

from hgr_jax.config import load_config


def get_config():
    small = {"width": 64, "layers": 2, "fit.epochs": 6, "fit.learning_rate": 8e-3, "validation_fraction": 0.1}
    # Only its speed tells a simulated swipe from the way back, so speeds are changed little.
    mild = {"augment.speed": 0.1, "augment.warp": 0.1, "augment.performer.reach": 0.1}
    return load_config("streaming", {"hand": "both"} | small | mild)

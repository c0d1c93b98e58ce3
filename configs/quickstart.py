"""What `hgr quickstart` trains: the streaming detector on synthetic `mediapipe` hands, left and right."""

from hgr_jax.config import load_config


def get_config():
    small = {"width": 64, "layers": 2, "fit.epochs": 12, "fit.learning_rate": 8e-3, "validation_fraction": 0.1}
    # Only its speed tells a simulated swipe from the way back, so speeds are changed little.
    mild = {"augment.speed": 0.1, "augment.warp": 0.1, "augment.performer.reach": 0.1}
    # Real hands, as a tracker sees them, are less regular than simulated ones.
    rough = {"augment.performer.jitter": 0.06, "augment.performer.proportions": 0.2, "augment.performer.tilt": 20.0}
    # Its hands are tidy and never hurry back, so it is shown few splices and busy pauses.
    tidy = {"samples.spliced": 0.1, "samples.pauses": 0.1, "samples.near_gestures": 0.6}
    # Its few validation recordings hold almost no mistake, so its scores come out too high.
    return load_config("streaming", {"hand": "both", "threshold": 0.7} | small | mild | rough | tidy)

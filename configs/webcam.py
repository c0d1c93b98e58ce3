"""The recipe of the built-in model `webcam`. docs/webcam-model.md describes the streams, and gives its scores.

    hgr train webcam --data webcam_streams --workdir runs/webcam

Without `--data` it learns from the simulator alone.
"""

from hgr_jax.config import load_config


def get_config():
    config = load_config("streaming")
    config.dataset = "webcam"
    config.hand = "both"
    config.keeps_classes = True
    config.threshold = 0.4  # Chosen on the training part of NVGesture.
    config.validation_fraction = 0.04
    config.update(width=112, dropout=0.08, lags=(0.067, 0.2), delay=0.3, verdict=0.5)
    config.depth = False  # MediaPipe guesses it, and a model that trusts simulated depth misses real swipes.
    config.chunk = 4.8  # Long enough for a swipe, its way back and the next swipe.
    config.samples.update(spliced=0.0, pauses=0.0, visits=0.06, near_gestures=0.55)  # The simulator has its own.
    # Little but its speed and its length tells a swipe from other movement, so those are changed little.
    config.augment.update(speed=0.15, warp=0.2, gaps=0.05, mirror=0.5)
    config.augment.performer.update(reach=0.1, rotation=10.0, tilt=14.0, proportions=0.2, jitter=0.04)
    config.fit.update(epochs=16, steps_per_epoch=500, batch_size=24, learning_rate=4.5e-3, weight_decay=0.05)
    return config

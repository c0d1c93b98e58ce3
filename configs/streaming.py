"""The default detector, on synthetic hands unless a data set is named. Durations are in seconds."""

from ml_collections import ConfigDict

from hgr_jax.config import base_config, own_parts, performer, recipe


def get_config():
    config = base_config("streaming")
    config.dataset = "simulated"
    config.threshold = 0.5  # The least score of an event. Higher: fewer false events and more misses.
    config.early_threshold = 0.85  # The same for an early event, which a higher one also delays.
    config.patience = 0.8  # A held gesture may falter for this long, unless the network says that it has ended.
    config.update(own_parts("network"))  # Your own network takes the place of the GRUs, which the next two keys size.
    config.width = 80
    config.layers = 3
    config.dropout = 0.1
    config.keeps_classes = False  # Whether fine-tuning this model keeps its classes, unless told otherwise.
    config.additions = ()  # Fine-tuning writes here which classes it has added.
    config.depth = True  # Whether the built-in features use z.
    config.lags = (0.04, 0.16)  # Motion is measured over each of these.
    config.delay = 0.2  # A frame is labelled this long after it came.
    config.verdict = 0.4  # For this long after its end, the verdict head names a gesture.

    config.chunk = 3.2  # The length of a training sample.
    config.samples = ConfigDict()
    config.samples.spliced = 0.3  # The share of samples that are gestures in quick succession,
    config.samples.gap = (0.08, 0.5)  # with at least and at most this time between them.
    config.samples.repeated = 0.5  # Of those that begin with a movement, the share that repeat it,
    config.samples.way_back = (0.08, 0.9)  # after this time for the way back.
    config.samples.returns = 0.5  # Of those, the share that end with the way back.
    config.samples.pauses = 0.21  # The share that are busy pauses.
    config.samples.visits = 0.12  # The share in which the hand rises into view, performs at once and sinks.
    config.samples.near_gestures = 0.8  # Of the rest, the share drawn around gestures, each gesture alike.
    config.smoothing = 0.02  # Of the labels.

    config.augment = ConfigDict()
    config.augment.performer = performer(jitter=0.03)
    config.augment.speed = 0.3  # The log of the greatest factor on a sample's speed,
    config.augment.warp = 0.3  # and on the speed at any moment.
    config.augment.gaps = 0.1  # The greatest share of lost frames.
    config.augment.rest = 0.1  # The share of samples from pauses in which the hand stops.
    config.augment.mirror = 0.0  # The share of samples mirrored. A class with no known image never is.

    optimizer = {"min_steps_per_epoch": 100, "weight_decay": 0.1, "beta2": 0.99, "clip_norm": 1.0, "keep": "average"}
    config.fit = recipe(epochs=12, learning_rate=5e-3, **optimizer)
    config.refit = recipe(epochs=0, learning_rate=2e-3, **optimizer)  # On training and validation data together.
    return config

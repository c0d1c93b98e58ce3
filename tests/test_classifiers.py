"""What both classifiers promise, and what is particular to e2eET, on briefly trained models."""

import dataclasses
import json
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

import hgr_jax as hgr
from hgr_jax.data import simulator
from hgr_jax.data.feed.room import Room
from hgr_jax.data.task import Task
from hgr_jax.export import onnx_file
from hgr_jax.methods.e2eet import E2eet
from hgr_jax.methods.temporal import Temporal
from hgr_jax.metrics.calibration import fit_platt, fit_temperature
from hgr_jax.models import fusion
from hgr_jax.models.multiview import MultiView

DATASET = simulator.simulated_clips()
CLIP = np.nan_to_num(DATASET.test[0].frames, nan=0.0)
BRIEF = {
    "temporal": {"width": 32, "stages": 1, "branches": "path+pose,change", "fit.epochs": 10, "refit.epochs": 2},
    "e2eet": {"views": "front-away,custom", "sizes": "24,32", "frozen_epochs": "1,0", "unfrozen_epochs": "0,4"}
    | {"frozen_rate": 1e-3, "steps": 32, "encoder_stages": 1, "tuner_stages": 1, "tuner_size": 16, "fixed_layers": ""}
    | {
        "weights": "",
        "tuner_weights": "",
        "recipe.steps_per_epoch": 24,
        "augment_images": True,
        "image.zoom": 1.1,
        "dtype": "float32",
    },
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifiers")
    return lambda name: (hgr.train(hgr.load_config(name, BRIEF[name]), folder / name), folder / name / "model")


@pytest.fixture(scope="module", params=BRIEF)
def run(request, runs):
    metrics, folder = runs(request.param)
    return metrics, folder, hgr.load(folder)


def test_classify_on_bare_renamed_files_gives_the_accuracy_of_evaluate(run, tmp_path, hgr_command):
    metrics, folder, classifier = run
    order = np.random.default_rng(0).permutation(len(DATASET.test))
    files = [tmp_path / f"{number}.npy" for number in range(len(order))]
    for file, index in zip(files, order, strict=True):
        np.save(file, DATASET.test[index].frames)
    rows = list(map(json.loads, hgr_command("classify", folder, *files, "--format", "jsonl")[1].splitlines()))
    accepted = np.mean([row["label"] != "unknown" for row in rows])
    assert 0.8 < accepted < 1
    assert [list(row) for row in rows] == [["file", "label", "score"]] * len(files)
    right = np.mean([row["label"] == DATASET.test[index].label for row, index in zip(rows, order, strict=True)])
    scores = json.loads(hgr_command("evaluate", folder, "--json")[1])
    assert (scores["accuracy"], scores["unknown"]) == (metrics["test"]["accuracy"], metrics["test"]["unknown"])
    assert (scores["unknown"]["accepted"], scores["unknown"]["accepted_accuracy"]) == pytest.approx(
        (accepted, right / accepted)
    )
    likeliest = np.take(classifier.labels, classifier.probabilities([clip.frames for clip in DATASET.test]).argmax(1))
    assert scores["accuracy"] == np.mean(likeliest == [clip.label for clip in DATASET.test])
    assert scores["accuracy"] > {"temporal": 0.8, "e2eet": 0.25}[metrics["method"]]


def test_gestures_that_were_never_taught_are_unknown_everywhere(runs, tmp_path, hgr_command):
    folder, clips = runs("temporal")[1], DATASET.test[:24]
    # Each gesture with the hand upside down, as it swings far towards the camera and back.
    odd = [
        clip.frames * (-1, -1, 1) + np.sin(np.linspace(0, 6, len(clip.frames)))[:, None, None] * (0, 0, 0.2)
        for clip in clips
    ]
    for label, frames in [*((clip.label, clip.frames) for clip in clips), *(("odd", frames) for frames in odd)]:
        (tmp_path / label).mkdir(exist_ok=True)
        np.save(tmp_path / label / f"{len([*tmp_path.glob('*/*')])}.npy", frames)
    classifier, frames = hgr.load(folder), [*odd, *(clip.frames for clip in clips)]
    said = [prediction.label for prediction in classifier.classify(frames)]
    rejected = np.mean(np.array(said[:24]) == "unknown")
    assert rejected > 0.9 and said[24:].count("unknown") < 5
    assert "add --allow-unknown" in hgr_command("evaluate", folder, "--data", tmp_path)[2]
    printed = hgr_command("evaluate", folder, "--data", tmp_path, "--allow-unknown")[1]
    assert f"`unknown` for {rejected:.1%} of the 24 other clips, whose labels the model lacks: 'odd'" in printed
    assert "Rejected" in Path("report.html").read_text("utf-8")
    hgr.export_model(classifier, tmp_path / "model.onnx")
    run = onnx_file.load((tmp_path / "model.onnx").read_bytes())
    numbers = [int(run(np.float32(clip), np.array(len(clip), np.int32))["label"]) for clip in frames]
    assert [{-2: "unknown", **dict(enumerate(classifier.labels))}[number] for number in numbers] == said
    closed = hgr.load(folder, overrides={"reject_share": 0})
    assert classifier.rejects and not closed.rejects and closed.classify(odd[:1])[0].label != "unknown"


def test_a_classifier_of_an_earlier_release_rejects_nothing():
    folder = Path(__file__).parent / "formats/2_temporal"
    assert not hgr.load(folder).rejects
    with pytest.raises(hgr.HgrError, match="reject_share cannot change"):
        hgr.load(folder, overrides={"reject_share": 0.5})


def test_labels_do_not_reach_the_classifier(run):
    metrics, _, classifier = run
    scores = hgr.evaluate(classifier, [dataclasses.replace(clip, label="Fist") for clip in DATASET.test])
    assert np.sum(scores["confusion"], 0).tolist() == np.sum(metrics["test"]["confusion"], 0).tolist()


def test_origin_unit_padding_and_a_lost_frame_hardly_matter(run):
    classifier = run[2]
    clip = simulator.simulate_clip(0, "Circle", noise=0).frames
    lossy = clip.copy()
    lossy[len(clip) // 2] = np.nan
    plain, moved, bridged = classifier.probabilities([clip, (clip + 1) * 1000, lossy])
    np.testing.assert_allclose(moved, plain, atol=0.02)
    np.testing.assert_allclose(bridged, plain, atol=0.1)
    np.testing.assert_allclose(softmax(jax.jit(classifier.apply)(classifier.variables, clip)), plain, atol=0.02)


def test_odd_clips_get_a_label_or_a_clear_error(run):
    classifier = run[2]
    predictions = classifier.classify([CLIP[:1], np.repeat(CLIP[:1], 9, 0), np.repeat(CLIP, 200, 0)])
    assert all(label in classifier.labels and 0 < score <= 1 for label, score in predictions)
    assert classifier.classify([]) == []
    for clip, cause in [(CLIP * 0, "no tracked frame"), (CLIP[:0], "no tracked frame"), (CLIP[:, :20], "21 joints")]:
        with pytest.raises(hgr.HgrError, match=f"clip 1 .*{cause}"):
            classifier.classify([CLIP, clip])


def test_a_class_score_has_a_gradient_with_respect_to_the_joints(run):
    classifier = run[2]
    gradient = jax.jit(jax.grad(lambda frames: classifier.apply(classifier.variables, frames)[0]))(CLIP)
    assert np.isfinite(gradient).all()
    assert np.abs(gradient).max() > 0


def test_coarse_labels_add_up_their_fine_ones(runs):
    fine = hgr.load(runs("temporal")[1])
    task = fine.method.task
    answers = tuple(label.split()[0] for label in task.classes)
    coarse = hgr.Classifier(type(fine.method)(fine.config, dataclasses.replace(task, answers=answers)), fine.variables)
    clip = simulator.simulate_clip(0, "Swipe Up").frames
    total = fine.probabilities([clip])[0][np.array(answers) == "Swipe"].sum()
    assert coarse.classify([clip]) == [("Swipe", pytest.approx(total))]
    assert hgr.evaluate(coarse, DATASET.test)["fine_accuracy"] == runs("temporal")[0]["test"]["accuracy"]


def test_a_model_that_learned_from_validation_is_not_scored_on_it(runs, hgr_command):
    metrics, folder = runs("temporal")
    assert "validation" not in metrics
    assert "would mislead" in hgr_command("evaluate", folder, "--split", "validation")[2]


def test_calibration_recovers_a_known_distortion():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (4000, 5))
    assert fit_temperature(3 * logits, (logits + random.gumbel(size=logits.shape)).argmax(1)) == pytest.approx(
        3, rel=0.06
    )
    correct = 2 * logits[:, 0] - 1 > random.logistic(size=4000)
    assert fit_platt(logits[:, 0], correct) == pytest.approx((2, -1), abs=0.15)


def test_e2eet_scores_every_head_answers_with_its_fusion_and_learns_its_loss_weights(runs):
    metrics, folder = runs("e2eet")
    heads = metrics["test"]["heads"]
    assert set(heads) == {"front-away", "custom", "tuner", "average", "concat", "attention"}
    assert [record["phase"] for record in metrics["history"]] == ["frozen_24"] + ["unfrozen_32"] * 4
    averaging = hgr.load(folder, overrides={"fusion": "average"})
    (answer,), (parts,) = averaging.probabilities([CLIP]), averaging.head_probabilities([CLIP])
    np.testing.assert_allclose(answer, (parts["front-away"] + parts["custom"]) / 2, atol=1e-5)
    weights = np.asarray(averaging.variables["params"]["log_variances"])
    assert len(set(weights)) == 5
    assert np.abs(weights).min() > 0.01


class SmallEncoder(nn.Module):
    @nn.compact
    def __call__(self, images, train):
        return nn.BatchNorm(not train, momentum=0.0)(nn.Conv(4, (3, 3))(images))


IMAGES = (
    np.random.default_rng(0).uniform(size=(6, 3, 8, 8, 3)).astype(np.float32) * np.arange(1, 4)[:, None, None, None]
)
MODEL = MultiView(SmallEncoder(), 5, ("tuner", "average", "attention"), SmallEncoder(), 8)


@pytest.fixture(scope="module")
def variables():
    return jax.jit(MODEL.init)(jax.random.key(0), IMAGES)


def test_the_tuners_loss_reaches_the_encoder(variables):
    def loss(params):
        (_, fused), _ = MODEL.apply(
            variables | {"params": params}, IMAGES, train=True, rngs=jax.random.key(0), mutable=True
        )
        return -jax.nn.log_softmax(fused["tuner"])[:, 0].mean()

    assert np.abs(jax.jit(jax.grad(loss))(variables["params"])["encoder"]["Conv_0"]["kernel"]).max() > 1e-4


def test_views_share_weights_and_attention_needs_no_order_or_count(variables):
    apply = jax.jit(MODEL.apply)
    (views, fused), (turned, turned_fused) = apply(variables, IMAGES), apply(variables, IMAGES[:, ::-1])
    np.testing.assert_allclose(turned, views[:, ::-1], atol=1e-5)
    np.testing.assert_allclose(turned_fused["attention"], fused["attention"], atol=1e-4)
    assert apply(variables, IMAGES[:, :2])[1]["attention"].shape == (6, 5)


def test_batch_norm_statistics_agree_between_training_and_inference(variables):
    def features(variables, train):
        keep = {"capture_intermediates": lambda module, _: module.name == "encoder", "mutable": True}
        _, state = MODEL.apply(variables, IMAGES, train=train, rngs=jax.random.key(0), **keep)
        return state.pop("intermediates")["encoder"]["__call__"][0], state

    trained, updated = features(variables, True)
    for view in range(3):
        inferred = SmallEncoder().apply({name: updated[name]["encoder"] for name in updated}, IMAGES[:, view], False)
        np.testing.assert_allclose(trained.reshape(6, 3, 8, 8, 4)[:, view], inferred, atol=1e-4)


def test_the_pseudo_image_has_a_tile_for_each_view_and_a_band_for_each_class():
    probabilities = np.array([[1, 0, 0, 0], [0, 0, 0.25, 0.75]], np.float32)
    picture = np.asarray(fusion.pseudo_image(probabilities, 8))
    np.testing.assert_allclose(picture.max(-1), np.kron(probabilities.T, np.ones((2, 4))), atol=1e-6)


def test_the_homoscedastic_loss_is_least_where_each_weight_is_one_over_its_loss():
    losses = jnp.array([0.5, 2.0])
    assert fusion.homoscedastic_loss(losses, jnp.zeros(2)) == 2.5
    np.testing.assert_allclose(jax.grad(fusion.homoscedastic_loss, 1)(losses, jnp.log(losses)), 0, atol=1e-6)


def test_the_papers_config_has_its_ladder_and_freezes_all_but_batch_norm():
    method = E2eet(hgr.load_config("e2eet_shrec17_paper"), Task(DATASET.skeleton, 30.0, ("a",), ("a",)))
    phases = method.phases()
    assert [phase.recipe.epochs for phase in phases] == [20, 20, 10, 10, 5, 5, 5, 5, 5]
    assert [phase.name for phase in phases[::2]] == [
        "frozen_224",
        "frozen_276",
        "frozen_328",
        "frozen_380",
        "polish_380",
    ]
    paths = [("encoder", "conv1", "kernel"), ("encoder", "conv1", "norm", "scale"), ("head", "Dense_0", "kernel")]
    assert [list(map(phase.trains, paths)) for phase in phases[:2]] == [[False, True, True], [True] * 3]


def test_weights_that_cannot_be_read_stop_the_run(tmp_path):
    with pytest.raises(hgr.HgrError, match="absent"):
        hgr.train(hgr.load_config("e2eet", BRIEF["e2eet"] | {"weights": str(tmp_path / "absent")}), tmp_path / "run")
    assert not (tmp_path / "run/model").exists()


def test_the_view_search_goes_from_the_best_singles_to_pairs_and_triples():
    worth = {"top-down": 3, "front-to": 5, "front-away": 6, "side-right": 1, "side-left": 2, "custom": 4}

    def score(setting):
        twins = {"front-to", "front-away"} <= set(setting["views"])
        return sum(map(worth.get, setting["views"])) - 5 * twins

    found = []

    def rank(settings):
        settings = sorted(settings, key=score, reverse=True)
        found.extend(setting["views"] for setting in settings)
        return settings

    E2eet.search_views(rank)
    assert list(map(len, found)) == [1] * 6 + [2] * 3 + [3] * 3
    assert found[::3][2:] == [("front-away", "custom"), ("front-away", "custom", "top-down")]


def test_two_bodies_trade_places_and_a_mirror_trades_their_sides():
    skeleton = hgr.get_skeleton("sbu")
    still = {f"augment.performer.{key}": 0 for key in hgr.load_config("temporal").augment.performer}
    config = hgr.load_config("temporal", still | {"augment.mirror": 0.5})
    method = Temporal(config, Task(skeleton, 15.0, ("hug",), ("hug",)))
    pose = np.float32(np.random.default_rng(0).normal(size=(30, 3)))
    clips = jax.device_put(method.pack([hgr.Clip("hug", np.stack([pose] * 4), "hug")], Room()))
    augment = jax.jit(jax.vmap(lambda key: method.augmented(key, clips, 0, 2)[0][0]))
    frames = np.asarray(augment(jax.random.split(jax.random.key(0), 32)))

    def arm(frame, body, side):
        shoulder, hand = (skeleton.joints.index(f"{body}_{side}_{joint}") for joint in ("shoulder", "hand"))
        return tuple(np.round(frame[hand] - frame[shoulder], 3))

    expected = {
        arm(pose * np.float32([sign, 1, 1]), body, side)
        for body in ("first", "second")
        for sign, side in ((1, "left"), (-1, "right"))
    }
    assert {arm(frame, "first", "left") for frame in frames} == expected

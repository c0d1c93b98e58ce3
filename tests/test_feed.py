"""Flat frames, and data that is streamed in blocks."""

import collections
import dataclasses
import itertools
import tracemalloc
import types
import weakref

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_resuming import interrupt, train
from tiny_method import DATASET, Tiny, tiny_config
from topology_runs import plan

import hgr_jax as hgr
from hgr_jax.config import with_preset
from hgr_jax.data.feed.blocks import Feed, cut
from hgr_jax.data.feed.clips import MOST_FRAMES, pack_clips
from hgr_jax.data.feed.room import Room
from hgr_jax.data.feed.timeline import make_timeline
from hgr_jax.data.task import make_task
from hgr_jax.experiments.plan import Plan, settle
from hgr_jax.ops.dispatch import host_device
from hgr_jax.ops.resample import fill_parts
from hgr_jax.training.compiled import data_mesh
from hgr_jax.training.loop import Trainer, scaled

STREAMED = {"device_mib": 0.02}  # The toy clips take 0.055.
EIGHT_PASSES = {"first.epochs": 8, "first.steps_per_epoch": 0, "first.min_steps_per_epoch": 0, "first.batch_size": 4}
SKELETON = DATASET.skeleton


def random_clips(lengths):
    random = np.random.default_rng(0)
    return [
        hgr.Clip(str(n), random.normal(size=(size, 20, 3)).astype(np.float32), "abc"[n % 3])
        for n, size in enumerate(lengths)
    ]


def test_clips_take_their_own_length_and_read_as_if_padded():
    clips = random_clips([3, 5000, 7, 1])
    clips[2].frames[[0, 3, 4]] = np.nan
    packed = jax.device_put(pack_clips(clips, "abc", SKELETON, Room()))
    assert (len(packed.frames.values), packed.frames.shape) == (11 + MOST_FRAMES, (4, MOST_FRAMES, 20, 3))
    assert (packed.length.tolist(), packed.label.tolist()) == ([3, MOST_FRAMES, 7, 1], [0, 1, 2, 0])
    np.testing.assert_array_equal(packed.frames[0][:5], clips[0].frames[[0, 1, 2, 2, 2]])
    np.testing.assert_array_equal(packed.frames.read(1, jnp.array([0.0, 1.0])), clips[1].frames[[0, -1]])
    known = [1, 2, 5, 6]
    bridged = np.interp(np.linspace(0, 6, 13), known, clips[2].frames[known, 4, 1])
    np.testing.assert_allclose(packed.frames.read(2, jnp.linspace(0, 1, 13))[:, 4, 1], bridged, atol=1e-5)


def test_packed_gaps_are_filled_as_a_model_fills_them():
    skeleton, random = hgr.get_skeleton("lmdhg"), np.random.default_rng(0)
    lengths = random.integers(1, 60, 120)
    frames = random.normal(size=(len(lengths), 60, skeleton.num_joints, 3)).astype(np.float32)
    for clip, part in itertools.product(frames, skeleton.parts):
        lost = np.flatnonzero(random.random(60) < random.choice([0, 0.3, 0.9, 1]))
        clip[np.ix_(lost, part)] = random.choice([np.nan, np.inf, 0, -1])
    clips = [hgr.Clip("", clip[:length], "a") for clip, length in zip(frames, lengths, strict=True)]
    filled = jax.jit(jax.vmap(lambda clip, length: fill_parts(clip, skeleton, length=length)[0]))(frames, lengths)
    expected = np.asarray(filled)[np.arange(60) < lengths[:, None]]
    np.testing.assert_allclose(pack_clips(clips, "a", skeleton, Room()).frames.values, expected, atol=1e-6)


@pytest.mark.parametrize("kind", [hgr.Clip, hgr.Recording])
def test_packing_holds_no_second_copy_of_the_frames(kind):
    frames = np.random.default_rng(0).random((1000, 20, 3), np.float32)
    frames[500:600] = np.nan
    examples = [kind(str(n), frames, "a" if kind is hgr.Clip else (hgr.Event("a", 5, 50),)) for n in range(100)]
    pack, sensor = (pack_clips, SKELETON) if kind is hgr.Clip else (make_timeline, 30.0)
    pack(examples[:1], "a", sensor, Room())
    tracemalloc.start()
    pack(examples, "a", sensor, Room(100, 100_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < peak / (100 * frames.nbytes) < 0.5, "The frames themselves are mapped, and so are not counted."


def test_a_pass_over_the_blocks_holds_each_clip_once_within_the_budget():
    clips, budget = random_clips([*np.random.default_rng(0).integers(5, 60, 300), 200]), 300_000
    method = Tiny(tiny_config(), make_task(tiny_config(), DATASET))
    feed = Feed(method, clips, budget, data_mesh())

    def contents(blocks):
        found = []
        for data, (size,) in itertools.islice(blocks, len(feed)):
            assert 2 * data.frames.values.nbytes <= budget
            found.append(np.asarray(data.frames.values)[np.asarray(data.frames.starts)[:size], 0, 0].tolist())
        return found

    first, second = (contents(feed.shuffled(0, start)) for start in (0, len(feed)))
    assert len(feed) > 10
    assert first != second
    assert sorted(first) == sorted(second) == sorted(contents(feed.once()))
    assert sorted(itertools.chain(*first)) == sorted(clip.frames[0, 0, 0] for clip in clips)
    assert contents(feed.shuffled(0, 4))[: len(feed) - 4] == first[4:], "A run can go on from any block."
    assert Feed(method, clips, 10 * budget, data_mesh()).resident
    with pytest.raises(hgr.HgrError, match=r"one example has 200.*device_mib"):
        Feed(method, clips, budget // 4, data_mesh())


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 30)), max_size=12), st.integers(0, 30), st.integers(5, 60))
def test_a_recording_is_cut_between_its_gestures(spans, tail, most):
    edges = np.cumsum([0, *itertools.chain(*spans)]).tolist()
    events = tuple(hgr.Event(str(n), *edges[2 * n + 1 : 2 * n + 3]) for n in range(len(spans)))
    whole = hgr.Recording("whole", np.arange(edges[-1] + tail + 1), events)
    pieces = cut(whole, most)
    np.testing.assert_array_equal(np.concatenate([piece.frames for piece in pieces]), whole.frames)
    inside = [
        (event.label, piece.frames[event.start : event.end].tolist()) for piece in pieces for event in piece.events
    ]
    assert inside == [(event.label, list(range(event.start, event.end))) for event in events]
    assert max(len(piece.frames) for piece in pieces) <= most + 46


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(tmp_path_factory.mktemp("streamed"), **STREAMED)


def test_streamed_training_learns_and_validates_on_every_clip(unbroken):
    metrics, variables = unbroken
    planned = Plan(*settle(tiny_config(**STREAMED), Tiny, DATASET), DATASET)
    trainer = Trainer(planned.method, planned.examples("train"), planned.examples("tuning"))
    assert min(len(trainer.feed(False)), len(trainer.held_out)) > 3
    assert metrics["test"]["accuracy"] > 0.9
    clips = planned.examples("tuning")
    rows = hgr.Classifier(planned.method, variables).probabilities([clip.frames for clip in clips])
    loss = -np.mean([np.log(row["abc".index(clip.label)]) for row, clip in zip(rows, clips, strict=True)])
    assert metrics["history"][-1]["validation"]["loss"] == pytest.approx(loss, rel=1e-3)


@pytest.mark.parametrize("saves", [1, 7])
def test_a_streamed_run_resumes_to_the_same_weights(unbroken, tmp_path, monkeypatch, saves):
    steps = interrupt(tmp_path, monkeypatch, saves, **STREAMED)
    metrics, variables = train(tmp_path, **STREAMED)
    assert metrics["resumed_from_step"] == steps[-1]
    chex.assert_trees_all_equal(variables, unbroken[1])


def test_more_passes_over_a_block_need_fewer_blocks():
    def span(passes):
        planned = Plan(
            *settle(tiny_config(block_passes=passes, device_mib=0.03, **EIGHT_PASSES), Tiny, DATASET), DATASET
        )
        return next(Trainer(planned.method, planned.examples("train"), ()).compile(0).spans(0))

    once, often = span(1), span(8)
    assert often.end >= 6 * once.end
    assert set(often.order.ravel()) == set(range(often.order.max() + 1)) >= set(once.order.ravel())


@pytest.mark.parametrize(("epochs", "passes"), [(1, 1), (2, 2), (5, 1), (6, 3), (8, 4)])
def test_more_passes_over_a_block_leave_no_block_short(epochs, passes):
    config = tiny_config(block_passes=4, device_mib=0.03, **EIGHT_PASSES | {"first.epochs": epochs})
    planned = Plan(*settle(config, Tiny, DATASET), DATASET)
    assert Trainer(planned.method, planned.examples("train"), ()).compile(0).passes == passes


def test_a_refit_frees_the_devices_of_the_data_before_it():
    planned = Plan(*settle(tiny_config(), Tiny, DATASET), DATASET)
    trainer = Trainer(planned.method, planned.examples("train"), planned.examples("tuning"))
    first = trainer.feed(False)
    held = weakref.ref(jax.tree.leaves(first.whole().data)[0])
    assert held() is not None
    trainer.feed(True)
    assert held() is None


def test_data_is_packed_where_jax_has_no_cpu(monkeypatch):
    devices = jax.local_devices()
    monkeypatch.setattr(jax, "local_devices", lambda backend: {None: devices}[backend])
    monkeypatch.setattr(type(jax.config), "jax_platforms", "cuda")
    assert host_device() == devices[0]


def test_a_detectors_validation_loss_draws_as_many_frames_as_there_are():
    config, dataset = plan("streaming", chunk=0.1)
    planned = Plan(*settle(config, None, dataset), dataset)
    trainer = Trainer(planned.method, planned.examples("train"), [*dataset.train, *dataset.test])
    run, drawn = trainer.compile(0), []
    run._validate_block = lambda *given: drawn.append(given[-1]) or {"loss": given[-1]}
    assert run.validate({}, trainer.held_out) == {"loss": 1.0}
    assert drawn == [sum(len(each.frames) for each in trainer.validation) // 3] > [128]


def test_a_block_that_cannot_be_read_costs_no_steps(unbroken, tmp_path, monkeypatch):
    pack, calls = Tiny.pack, itertools.count()

    def failing(self, examples, room):
        if next(calls) == 4:
            raise hgr.HgrError("shard 3 is missing")
        return pack(self, examples, room)

    with monkeypatch.context() as patch, pytest.raises(hgr.HgrError, match="shard 3 is missing"):
        patch.setattr(Tiny, "pack", failing)
        train(tmp_path, **STREAMED)
    metrics, variables = train(tmp_path, **STREAMED)
    assert metrics["resumed_from_step"] > 0
    chex.assert_trees_all_equal(variables, unbroken[1])


def test_a_streamed_detector_samples_real_frames_of_every_class_and_no_padding():
    config, dataset = plan("two_model", device_mib=0.25, validation_fraction=0.0, tuning_fraction=1.0)
    idle = dataclasses.replace(dataset.train[0], name="idle", events=())
    dataset = dataclasses.replace(dataset, train=[*dataset.train, idle])
    planned = Plan(*settle(config, None, dataset), dataset)
    feed, seen = Trainer(planned.method, planned.examples("train"), ()).feed(False), collections.Counter()
    sample = jax.jit(jax.vmap(lambda data, key: planned.method.sample_window(data, 0, key, False), (None, 0)))
    for data, _ in feed.once():
        windows, labels = sample(data, jax.random.split(jax.random.key(0), 200))
        assert (np.ptp(np.asarray(windows), axis=2) > 0).any(-1).all()
        seen.update(np.ravel(labels).tolist())
    assert (len(feed) > 3, sorted(seen)) == (True, [0, 1, 2])


@pytest.mark.parametrize(
    ("name", "frames", "devices", "optimizer", "steps", "batch", "rate"),
    [
        ("temporal", 100, 1, "adamw", 20, 32, 1),
        ("temporal", 64_000, 1, "adamw", 2000, 32, 1),
        ("temporal", 64_000, 16, "adamw", 125, 512, 4),
        ("temporal", 64_000, 16, "sgd", 125, 512, 16),
        ("streaming", 100_000, 1, "adamw", 100, 32, 1),
        ("streaming", 96 * 32 * 3200, 1, "adamw", 3200, 32, 1),
        ("streaming", 96 * 32 * 3200, 16, "adamw", 200, 512, 4),
    ],
)
def test_a_preset_gives_each_device_a_batch_and_epochs_grow_with_the_data(
    name, frames, devices, optimizer, steps, batch, rate
):
    config, kind = settle(with_preset(hgr.load_config(name, {"fit.optimizer": optimizer}), "tpu"), None, DATASET)
    method = kind(config, make_task(config, DATASET))
    data = types.SimpleNamespace(samples=lambda length: frames // (length or 1))
    recipe = scaled(method.phases()[0], method, data, devices).recipe
    assert (recipe.steps_per_epoch, recipe.batch_size) == (steps, batch)
    assert recipe.learning_rate == pytest.approx(rate * config.fit.learning_rate)

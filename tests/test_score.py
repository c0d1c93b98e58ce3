import argparse
import json
import subprocess
import sys

import pytest

from hgr_jax.cli import prepare, score
from hgr_jax.cli.tables import format_label_scores
from hgr_jax.data import benchmarks
from hgr_jax.errors import HgrError
from hgr_jax.metrics.labels import score_labels


def run(command, *arguments):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    command.run(parser.parse_args(list(map(str, arguments))))


@pytest.fixture
def files(tmp_path):
    truth, predictions = tmp_path / "truth.txt", tmp_path / "found.jsonl"
    truth.write_text("109;TAP;11;21;\n110;V;1;9;\n")
    predictions.write_text(json.dumps({"file": "a/109.txt", "label": "TAP", "start": 10, "end": 20, "decided": 24}))
    return truth, predictions


def test_json(files, capsys, caplog):
    run(score, *files, "--protocol", "strict", "--json")
    scores = json.loads(capsys.readouterr().out)
    assert (scores["detection_rate"], scores["delay"], scores["per_class"]["TAP"]["frame_jaccard"]) == (0.5, 14, 1)
    assert "nothing for 1 of 2 recordings" in caplog.text


def test_table(files, capsys):
    run(score, *files)
    table, notes = capsys.readouterr().out.split("\n\n")
    assert table.splitlines()[-1].split() == ["Overall", "0.5000", "0.0000", "0.5000", "14.00", "2", "1", "0", "0"]
    assert len(set(map(len, table.splitlines()))) == 1
    assert "true end to the decision: median 4.0" in notes and "Levenshtein accuracy: 0.5000" in notes


def test_no_predictions_score_zero_but_no_truth_is_refused(files, capsys):
    truth, predictions = files
    predictions.write_text("")
    run(score, truth, predictions, "--json")
    assert json.loads(capsys.readouterr().out)["jaccard"] == 0
    with pytest.raises(HgrError, match=r"found\.jsonl has no gestures"):
        run(score, predictions, truth)


def test_an_unknown_label_names_the_file(files):
    files[1].write_text("109;WINK;11;21;\n")
    with pytest.raises(HgrError, match=r"found\.jsonl.*'WINK' in recording '109'"):
        run(score, *files, "--protocol", "shrec21")


def test_score_loads_no_large_library(files):
    code = (
        "import argparse, sys; from hgr_jax.cli import score\n"
        "score.add_arguments(parser := argparse.ArgumentParser()); score.run(parser.parse_args())\n"
        "print({'jax', 'numpy', 'scipy', 'tensorflow_datasets'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *files], text=True).endswith("set()\n")


def test_label_table():
    lines = format_label_scores(score_labels(["a", "a"], ["a", "b"], ["a", "b"])).splitlines()
    assert [line.split() for line in lines[2:]] == [
        ["b", "-", "0.0000", "0", "0"],
        ["Overall", "0.5000", "-", "2", "1"],
    ]


def test_prepare_prints_the_folder_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(benchmarks, "prepare", lambda name, source: source / name)
    run(prepare, "shrec17", "--data", tmp_path)
    assert capsys.readouterr().out == f"{tmp_path / 'shrec17'}\n"

import json

import pytest

from hgr_jax.data.annotations import read_annotations, read_event_files, read_events, recording_name
from hgr_jax.errors import HgrError
from hgr_jax.events import Event

HEADER = "file,label,start,end\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="events.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "dir/109.txt,Swipe Up,10,20\n",
        '\ufeffLabels;;;\r\n\r\n"End"; Start;Label;File;Note\r\n20.0;1E+01;Swipe\xa0Up ;dir\\109.txt;good\r\n;;;\r\n',
        HEADER + "109.txt,Swipe Up\u200b\0,10,20\n",
        "file\tlabel\tstart\tend\n# checked\n109.npy\tSwipe Up\t10\t20",
        json.dumps({"file": "/a/109.csv", "label": "Swipe Up", "start": 10, "end": 20, "decided": None}) + "\n\n",
        "109;Swipe Up;11;21;\n",
    ],
)
def test_every_format_gives_the_same_events(write, text):
    assert read_events(write(text), "shrec21") == {"109": [Event("Swipe Up", 10, 20)]}


def test_json_lines_keep_the_decision_and_the_score(write):
    row = {"file": "a.npy", "label": "V", "start": 1, "end": 5, "decided": 8, "score": 0.25}
    assert read_events(write(json.dumps(row)), "strict") == {"a": [Event("V", 1, 5, 8, 0.25)]}


def test_annotations_keep_their_paths_and_idle_recordings(write):
    path = write(HEADER + 'a/1.csv,"V, fast",1,5\nb/1.csv,,,\n')
    assert read_annotations(path).events == {"a/1.csv": [Event("V, fast", 1, 5)], "b/1.csv": []}


def test_names():
    assert [recording_name(file) for file in ("x/take.1", "take.1.csv", ".npy")] == ["take.1", "take.1", ".npy"]


def test_two_spellings_of_one_file_do_not_collide(write):
    assert len(read_events(write(HEADER + "./a.csv,V,1,5\na.csv,V,7,9\n"), "strict")["a"]) == 2


@pytest.mark.parametrize(("text", "start"), [("1;TAP;10;20;", 9), ("1;WAVE;10;20;", 10), ("1;V;10;20;25;", 10)])
def test_under_strict_the_content_gives_the_numbering(write, text, start):
    assert read_events(write(text), "strict")["1"][0].start == start


def test_an_unclear_numbering_must_be_named(write):
    path = write("1;V;10;20;")
    with pytest.raises(HgrError, match="--contest"):
        read_event_files([path, write(HEADER + "1,V,9,19", "other.csv")], "strict")
    assert read_events(path, "strict", contest="shrec21") == {"1": [Event("V", 9, 19)]}


@pytest.mark.parametrize("truth", ["1;V;10;20;TAP;30;40;", "1;V;10;20;"])
def test_contest_files_scored_together_share_a_numbering(write, truth):
    first, second = read_event_files([write(truth), write("1;V;10;20;", "entry.txt")], "strict")
    assert first["1"][0] == second["1"][0]


def test_the_other_contests_file_is_pointed_out(write, caplog):
    read_events(write("1;WAVE;10;20;"), "shrec21")
    assert "looks like a shrec22 file" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a/1.csv,V,1,5\nb/1.csv,V,1,5\n", "would both be recording '1'"),
        (HEADER + "a.csv,V,1,5\na.cs", "line 3.*cut off"),
        (HEADER + "a.csv,V,9,5\n", "line 2.*before its start"),
        (HEADER + "a.csv,V,-1,5\n", "count from 0"),
        (HEADER + "a.csv,V,1.5,5\n", "start is '1.5'"),
        (HEADER + "a.csv,V,1,1.000\n", "end is '1.000'"),
        (HEADER + "a.csv,,1,5\n", "no label"),
        (HEADER + "a.csv,V,fast,1,5\n", "more cells"),
        ("a.csv,V,1,5\n", "not a file of events"),
        ('{"file": "a", "label": "V", "start": 1, "end": 5}\n{"file": "a", "la', "line 2.*cut off"),
        ('{"file": "a", "gesture": "V", "from": 1, "to": 5}', "no label"),
        ('{"file": "a", "label": "V", "score": 0.5}', "no start"),
    ],
)
def test_refusals_name_the_file(write, text, message):
    with pytest.raises(HgrError, match=rf"events\.txt.*{message}"):
        read_events(write(text), "strict")

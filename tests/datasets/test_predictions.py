import io

import numpy as np
import pandas as pd
import pytest

from facefold.datasets.predictions import has_codes, read_predictions
from facefold.errors import UserError

MANIFEST = pd.DataFrame(
    {
        "id": ["00000", "00001", "00002"],
        "source": ["a/1.jpg", "b/1.jpg", "b/two.jpg"],
        "label": ["happiness", "Bored", "Bored"],
    }
)


@pytest.fixture
def read(tmp_path):
    """Reads a text as a file and as a DataFrame, which must agree."""

    def both(text, labels=None, manifest=MANIFEST, **options):
        (path := tmp_path / "p.csv").write_text(text)
        found = read_predictions(path, manifest, tmp_path / "set", labels, **options)
        frame = pd.read_csv(io.StringIO(text))
        again = read_predictions(frame, manifest, tmp_path / "set", labels, **options)
        pd.testing.assert_frame_equal(found, again)
        return found

    return both


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("id,predicted\n00002,Happy\n00000,bored\n00001,\n", None),
        ("path,pred\n/x/set/b/two.jpg,happy\nset/a/1.jpg,Bored\nb\\1.jpg,#N/A\n", None),
        ("file,prediction\ntwo,happy\n./a/1.jpg,Bored\nb/1.jpg,NaN\n", None),
        ("id,predicted\n2,1\n0,0.0\n1,\n", ["bored", "happy"]),
        ("id,predicted\n2,3\n0,7\n1,\n", ["7=bored", "3=happy"]),
    ],
)
def test_labels_and_codes(read, text, labels):
    expected = {"row": [2, 0, 1], "predicted": ["happiness", "Bored", ""]}
    assert read(text, labels).to_dict("list") == expected


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        ("bored,happy", None),
        ("p.Bored,p.happiness", None),
        ("Bored_prob,happy_prob", None),
        ("prob_0,prob_1", ["bored", "happy"]),
        ("P(bored),P(happy)", None),
        ("class_0,class_1", ["bored", "happy"]),
        ("0,1", ["bored", "happy"]),
    ],
)
@pytest.mark.parametrize("values", [("0.25,0.75", "0.601,0.4"), ("25,75", "60,40")])
def test_probabilities(read, tmp_path, header, labels, values):
    found = read(f"id,{header}\n0,{values[0]}\n1,{values[1]}\n2,,\n", labels)
    assert found["predicted"].tolist() == ["happiness", "Bored", ""]
    expected = [[0.75, 0.25], [0.4, 0.6], [np.nan, np.nan]]
    np.testing.assert_allclose(found[["p.happiness", "p.Bored"]], expected, atol=1e-3)
    np.testing.assert_allclose(found.filter(like="p.")[:2].sum(axis=1), 1)
    assert has_codes(tmp_path / "p.csv") == (labels is not None)


def test_a_sample_recurs_once_for_each_seed(read):
    found = read("seed,fold,id,label,predicted\n0,1,0,x,sad\n1.0,1.0,0,x,happy\n1,2,1,x,sad\n")
    assert found.drop(columns="predicted").to_dict("list") == {
        "row": [0, 0, 1],
        "seed": [0, 1, 1],
        "fold": ["1", "1", "2"],
    }


def test_only_a_subset_passes_over_other_samples(read):
    text = "id,predicted\n0,sad\n2,sad\n"
    assert read(text, manifest=MANIFEST[1:], subset=True)["row"].tolist() == [1]
    with pytest.raises(UserError, match="'0' is not in the data set"):
        read(text, manifest=MANIFEST[1:])


def test_the_table_of_predict_gives_the_largest_face_over_each_samples_frames(read, lay):
    lay("set/cover.png")
    manifest = pd.DataFrame(
        {
            "id": ["a.jpg", "b.jpg", "c.mp4#t=0,1", "c.mp4#t=1", "take"],
            "source": ["a.jpg", "b.jpg", "c.mp4", "c.mp4", "take"],
            "label": "sadness",
            "start": [None, None, 0, 1, None],
            "end": [None, None, 1, None, None],
        }
    )
    text = """source,frame,time,track,x,y,width,height,label,happiness,pain,detector
set/a.jpg,0,0.0,0,0,0,9,9,pain,0.1,0.9,yunet
set/a.jpg,0,0.0,1,0,0,50,50,happiness,0.8,0.2,yunet
set/cover.png,0,0.0,,,,,,,,,yunet
set/b.jpg,0,0.0,,,,,,,,,yunet
set/c.mp4,0,0.0,0,0,0,9,9,happiness,0.6,0.4,yunet
set/c.mp4,1,0.4,,,,,,,,,yunet
set/c.mp4,2,0.8,0,0,0,9,9,pain,0.0,1.0,yunet
set/c.mp4,3,1.2,0,0,0,9,9,happiness,0.9,0.1,yunet
set/take/1.png,0,0.0,0,0,0,9,9,happiness,1.0,0.0,yunet
set/take/2.png,0,0.0,0,0,0,9,9,pain,0.4,0.6,yunet
"""
    found = read(text, manifest=manifest)
    assert found["row"].tolist() == [0, 1, 2, 3, 4]
    assert found["predicted"].tolist() == ["happiness", "", "pain", "happiness", "happiness"]
    np.testing.assert_allclose(found["p.happiness"], [0.8, np.nan, 0.3, 0.9, 0.7])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n0,happy\n", "no column 'predicted'"),
        ("id,predicted\n0,3\n", "row 2: '3' is not a label.*--labels"),
        ("id,prob_0,prob_1\n0,0.5,0.5\n", "'prob_0'.*--labels"),
        ("path,predicted\n1.jpg,sad\n", "fits 2 samples"),
        ("id,happy,sad\n0,2.5,-1.5\n", "row 2 .* softmax"),
        ("id,happy,sad\n0,0.5,0.2\n", "sum to 1"),
        ("id,happy,sad\n0,1,\n", "sum to 1"),
        ("id,happy,p.happiness\n0,0.5,0.5\n", "keep one column"),
        ("id,predicted,happy,sad\n0,sad,0.9,0.1\n", "do not favour"),
        ("id,predicted,seed\n0,sad,1\n00000,sad,1\n", "rows 2 and 3 both predict"),
        ("id,predicted,seed\n0,sad,first\n", "whole number"),
        ("id,predicted,fold\n0,sad,1\n1,sad,\n", "row 3 has no fold"),
    ],
)
def test_doubtful_predictions_are_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)

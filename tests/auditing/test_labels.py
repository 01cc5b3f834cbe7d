import numpy as np
import pandas as pd
import pytest
import toys

import facefold
from facefold.analysis.doubts import record_doubts
from facefold.auditing import labels
from facefold.auditing.held_out import held_out_probabilities
from facefold.inference.bundle import Bundle
from facefold.progress import SILENT
from facefold.protocols.protocol import Fold
from facefold.records.record import Tables, folds_table

pytestmark = pytest.mark.usefixtures("desk")


@pytest.fixture
def data(sitters):
    images, table = sitters
    return facefold.load(images, table["label"], table["subject"])


def checked(data, **columns):
    return labels.label_findings(data, data.manifest.assign(**columns), SILENT)


def test_flipped_labels_come_first(data):
    true, rows = data.manifest["label"], np.arange(3, len(data), 10)
    changed = true.copy()
    changed[rows] = true[(rows + 4) % len(data)].to_numpy()
    assert (changed != true).sum() == 11
    found = checked(data, label=changed)
    first = pd.DataFrame(found["doubtful_labels"][:11]).merge(data.manifest, on="id")
    assert (first["label_x"] != first["label_y"]).sum() >= 9
    assert (first["looks_like"] == first["label_y"]).sum() >= 8
    assert first["score"].is_monotonic_decreasing
    assert found["permuted_classes"] == []


def test_random_labels_are_not_doubted_with_confidence(data):
    found = checked(data, label=np.random.default_rng(0).permutation(data.manifest["label"]))
    assert found == {"doubtful_labels": [], "permuted_classes": []}


def test_swapped_classes_are_named_with_their_split(data):
    true = data.manifest["label"]
    swapped = true.replace({"happiness": "sadness", "sadness": "happiness"})
    pairs = [("happiness", "sadness"), ("sadness", "happiness")]
    found = checked(data, label=swapped)["permuted_classes"]
    assert [tuple(each.values()) for each in found] == [(*pair, None) for pair in pairs]

    split = np.where(np.arange(len(data)) < len(data) // 2, "train", "test")
    found = checked(data, label=swapped.where(split == "test", true), split=split)
    assert [tuple(each.values()) for each in found["permuted_classes"]] == [
        (*pair, "test") for pair in pairs
    ]


def test_classes_of_ones_own_cannot_be_called_permuted(data):
    assert checked(data, label="my " + data.manifest["label"])["permuted_classes"] is None


def test_the_shipped_model_is_not_asked_about_its_training_images(data, monkeypatch):
    monkeypatch.setattr(Bundle, "was_trained_on", lambda _, digests: np.ones(len(digests), bool))
    monkeypatch.setattr(labels, "Runtime", lambda *_: pytest.fail)
    found = checked(data)
    assert found["permuted_classes"] is None
    assert found["doubtful_labels"] is not None


def test_images_of_fer2013s_size_are_doubted_without_the_shipped_model(sitters, monkeypatch):
    images, table = sitters
    data = facefold.load(images[:, 8:-8, 8:-8], table["label"])
    blocks = []
    monkeypatch.setattr(labels, "held_out_probabilities", lambda given, *_: blocks.extend(given))
    checked(data)
    assert [len(block) for block in blocks] == [len(data), 0]


def test_a_subjects_own_labels_do_not_vouch_for_each_other():
    table = toys.manifest(people=8, takes=6)
    features = toys.descriptors(table, noise=0.4)
    wrong = (table["subject"] == "P0") & (table["label"] == "anger")
    features[wrong, -1] = 8  # A model that had met these would know them again.
    table.loc[wrong, "label"] = "fear"
    units = pd.factorize(table["subject"])[0]
    found = held_out_probabilities([pd.DataFrame(features)], table.drop(columns="subject"), units)
    assert (found[wrong].idxmax(axis=1) == "anger").all()


def test_a_class_of_one_subject_is_not_judged():
    table = toys.manifest()
    table.loc[:3, "label"] = "pain"
    units = pd.factorize(table["subject"])[0]
    found = held_out_probabilities([pd.DataFrame(toys.descriptors(table))], table, units)
    assert found.index.tolist() == table.index[4:].tolist()
    assert held_out_probabilities([pd.DataFrame(np.eye(3))], table[3:6], np.arange(3)) is None


def test_a_records_doubts_leave_out_leaks_and_classes_that_it_never_learned():
    samples = pd.DataFrame(
        {"id": list("tuvwxy"), "label": list("aaaaca"), "digest": list("tuvtxy")}
    )
    given = {"p.a": [0.02, 0.001, 0.001, 0.5, 0.9], "p.b": [0.98, 0.999, 0.999, 0.5, 0.1], "p.c": 0}
    predictions = samples[["id", "label"]][1:].assign(seed=0, fold="1", predicted="b", **given)
    fold = Fold("1", np.array([0]), np.empty(0, int), np.arange(1, 6))
    twins = pd.DataFrame({"first": [], "second": []})
    tables = {"predictions": predictions, "folds": folds_table([fold]), "twins": twins}
    doubts = record_doubts(Tables({"samples": samples, **tables}))
    assert doubts[["id", "looks_like"]].to_numpy().tolist() == [["v", "b"], ["u", "b"]]

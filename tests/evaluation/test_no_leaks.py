"""The fold runner gives nothing of the test samples away, and repeats exactly."""

import numpy as np
import pandas as pd
import pytest
import toys

from facefold.analysis.summary import summarise
from facefold.protocols.registry import make_folds
from facefold.records.record import Tables

SEARCHED = toys.NET.changed(
    {"search": {"sampler": "kgmo", "trials": 7, "proxy": {"training.epochs": 2}}}
)
METHODS = pytest.mark.parametrize(
    ("recipe", "features"),
    [(toys.SVM, toys.descriptors), (SEARCHED, toys.images)],
    ids=["svm", "network"],
)


def run(table, values, recipe, folds, work, seeds=(0,), workers=1):
    return toys.run(table, values, recipe, folds, work, seeds, workers).tables


def summary(tables):
    return summarise(Tables({**tables, "twins": pd.DataFrame({"first": [], "second": []})}))


@pytest.mark.parametrize(
    ("recipe", "features"), [(toys.SVM, toys.descriptors), (toys.NET, toys.images)]
)
def test_shuffled_labels_score_at_chance(recipe, features, tmp_path):
    table = toys.manifest(people=10, takes=10)
    values = features(table)
    shuffled = table.assign(label=np.random.default_rng(0).permutation(table["label"]))
    true, chance = (
        summary(run(t, values, recipe, make_folds("subject-kfold", t), tmp_path))["accuracy"]
        for t in (table, shuffled)
    )
    assert true > 0.7
    assert chance == pytest.approx(1 / 3, abs=0.08)  # Three standard errors.


@METHODS
def test_a_folds_test_labels_change_none_of_its_predictions(recipe, features, tmp_path):
    table = toys.manifest()
    values, folds = features(table), make_folds("loso", table)[:1]
    relabelled = table.copy()
    relabelled.loc[folds[0].test, "label"] = np.resize(["fear", "unheard of"], len(folds[0].test))
    before = run(table, values, recipe, folds, tmp_path / "a")["predictions"].drop(columns="label")
    after = run(relabelled, values, recipe, folds, tmp_path / "b")["predictions"]
    pd.testing.assert_frame_equal(before, after[before.columns], check_exact=True)


@METHODS
def test_one_test_sample_does_not_affect_another(recipe, features, tmp_path):
    table = toys.manifest()
    values, folds = features(table), make_folds("loso", table)[:1]
    changed = values.copy()
    changed[folds[0].test[1:]] = 0
    before = run(table, values, recipe, folds, tmp_path / "a")["predictions"]
    after = run(table, changed, recipe, folds, tmp_path / "b")["predictions"]
    pd.testing.assert_frame_equal(before[:1], after[:1])


@METHODS
def test_one_worker_or_two_give_the_same_predictions(recipe, features, tmp_path):
    table = toys.manifest()
    values, folds = features(table), make_folds("subject-kfold", table, 2)
    one, two = (
        run(table, values, recipe, folds, tmp_path / str(workers), workers=workers)["predictions"]
        for workers in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_seeds_differ_and_share_their_folds(tmp_path):
    table = toys.manifest()
    tables = run(
        table, toys.images(table), toys.NET, make_folds("holdout", table), tmp_path, [0, 1]
    )
    first, second = (rows for _, rows in tables["predictions"].groupby("seed"))
    assert first["id"].tolist() == second["id"].tolist()
    assert not np.allclose(first["p.fear"], second["p.fear"])


def test_remembered_trials_change_nothing(tmp_path):
    table = toys.manifest()
    values, folds = toys.images(table), make_folds("holdout", table)
    first = run(
        table, values, SEARCHED.changed({"search.sampler": "tpe"}), folds, tmp_path / "shared"
    )
    shared, alone = (run(table, values, SEARCHED, folds, tmp_path / n) for n in ("shared", "alone"))
    pd.testing.assert_frame_equal(*(t["trials"].drop(columns="seconds") for t in (shared, alone)))
    pd.testing.assert_frame_equal(shared["predictions"], alone["predictions"])
    assert shared["trials"]["seconds"][:5].tolist() == first["trials"]["seconds"][:5].tolist()


def test_samples_without_a_face_count_as_wrong_and_are_listed(tmp_path):
    table = toys.manifest()
    table.loc[table["subject"] == "P5", "status"] = "no face"  # A whole fold of them.
    values = toys.descriptors(table, noise=0.01)
    values[table["status"] != "ok"] = np.nan  # Any use of these would show.
    metrics = summary(run(table, values, toys.SVM, make_folds("loso", table), tmp_path))
    assert (metrics["n"], metrics["accuracy"]) == (72, pytest.approx(5 / 6))
    assert list(metrics["missing"]) == table["id"][60:].tolist()


def test_a_class_missing_from_training_is_never_predicted(tmp_path):
    table = toys.manifest()
    table.loc[0, "label"] = "contempt"
    tables = run(table, toys.descriptors(table), toys.SVM, make_folds("loso", table), tmp_path)
    own = tables["predictions"].query("fold == 'P0'")
    assert (own["p.contempt"] == 0).all()
    assert summary(tables)["classes"]["contempt"]["recall"] == 0

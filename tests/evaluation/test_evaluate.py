import json
import shutil

import numpy as np
import pandas as pd
import pytest
from commands import run
from PIL import Image

import facefold
from facefold.datasets.demo import generate

pytestmark = pytest.mark.usefixtures("desk")
SMALL = {"input.size": 32, "input.probes": 0}


def test_the_command_prints_one_json_object_a_protocol(drawn, desk):
    arguments = ("--cropped", "--protocol", "kfold", "--protocol", "loso", "--json")
    done = run("facefold", "evaluate", drawn, "--method", "hog-svm", *arguments, cwd=desk)
    kfold, loso = json.loads(done.stdout)
    assert (kfold["tells"], loso["tells"]) == ("known faces", "new faces")
    assert (loso["dataset"], loso["method"], loso["n"]) == ("drawn", "hog-svm", 35)
    assert loso["synthetic"]
    assert min(loso["accuracy"], loso["macro_f1"], loso["mean_class_accuracy"]) > 0.25


def test_a_mistake_gives_one_sentence_and_status_2(drawn, desk):
    done = run("facefold", "evaluate", drawn, "--method", "hog", cwd=desk, status=2)
    assert not done.stdout
    assert done.stderr.startswith("facefold: Unknown method 'hog'")
    assert done.stderr.count("\n") == 1


def test_faceless_and_broken_samples_are_listed_and_count_as_wrong(tmp_path):
    generate(tmp_path / "set", people=3, takes=1, size=64, margin=0.5)
    table = pd.read_csv(tmp_path / "set/labels.csv")
    wall, empty = table["path"][:2]
    Image.new("RGB", (128, 128), "grey").save(tmp_path / "set" / wall)
    (tmp_path / "set" / empty).write_bytes(b"")
    (record,) = facefold.evaluate(tmp_path / "set", "hog-svm", "loso", set=SMALL)
    missing = record.metrics["missing"]
    assert missing[wall] == "no face"
    assert missing[empty].startswith("unreadable")
    assert record.metrics["n"] == 21
    assert not record.answers.set_index("id")["correct"][[wall, empty]].any()


def test_near_copies_stay_together_where_people_are_unknown(drawn, tmp_path):
    table = pd.read_csv(drawn / "labels.csv")
    for number, (path, label) in enumerate(zip(table["path"], table["label"], strict=True)):
        (folder := tmp_path / "set" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(drawn / path, folder / f"{number}.png")
        Image.open(drawn / path).save(folder / f"{number}.jpg", quality=95)
    (record,) = facefold.evaluate(tmp_path / "set", "hog-svm", "kfold", cropped=True, set=SMALL)
    answers = record.answers
    assert answers.groupby(answers["id"].str[:-4])["fold"].nunique().max() == 1
    assert record.run["tells"] == "people could not be separated"
    with pytest.raises(facefold.UserError, match="`subject` column"):
        facefold.evaluate(tmp_path / "set", "hog-svm", "loso", cropped=True)


def test_an_official_split_is_also_scored_without_its_leaks(drawn, tmp_path):
    shutil.copytree(drawn, folder := tmp_path / "set")
    table = pd.read_csv(folder / "labels.csv")
    table["split"] = ["train"] * 21 + ["validation"] * 7 + ["test"] * 7
    shutil.copy(folder / table["path"][0], folder / table["path"][28])
    table.to_csv(folder / "labels.csv", index=False)
    (record,) = facefold.evaluate(folder, "hog-svm", "holdout", cropped=True, set=SMALL)
    clean = record.answers[record.answers["id"] != table["path"][28]]
    leak_free = record.metrics["leak_free"]
    assert (record.metrics["n"], leak_free["leaked"], leak_free["n"]) == (7, 1, 6)
    assert leak_free["accuracy"] == pytest.approx(clean["correct"].mean())

    options = {"cropped": True, "set": SMALL, "validation_only": True}
    (record,) = facefold.evaluate(folder, "hog-svm", "holdout", **options)
    assert set(record.answers["id"]) == set(table["path"][21:28])


def test_cross_dataset_uses_the_common_labels_and_sees_leaks(drawn, tmp_path):
    generate(other := tmp_path / "other", people=3, takes=1, size=64, seed=5)
    table, ours = (pd.read_csv(folder / "labels.csv") for folder in (other, drawn))
    shutil.copy(drawn / ours["path"][0], other / table["path"][0])
    kept = table["label"].isin(table["label"][:3])
    table[kept].to_csv(other / "labels.csv", index=False)
    (record,) = facefold.evaluate(drawn, "hog-svm", cropped=True, test=other, test_cropped=True)
    assert set(record.table("samples")["label"]) == set(table["label"][:3])
    assert (record.metrics["n"], record.metrics["leak_free"]["leaked"]) == (9, 1)
    assert facefold.verify(record.folder).mismatches == []


def test_training_folders_beside_an_unlabelled_test_folder(drawn, tmp_path):
    for n, (path, label) in enumerate(pd.read_csv(drawn / "labels.csv")[["path", "label"]].values):
        for folder in (tmp_path / "train" / label, tmp_path / "test"):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(drawn / path, folder / f"{n}.png")
    options = {"cropped": True, "set": SMALL, "folds": 2, "track": False}
    (record,) = facefold.evaluate(tmp_path, "hog-svm", "kfold", **options)
    assert record.metrics["n"] == 35


def test_each_test_set_is_run_and_a_detector_serves_those_that_are_no_crops(drawn, tmp_path):
    others = [tmp_path / "first", tmp_path / "second"]
    for seed, folder in enumerate(others, 1):
        generate(folder, people=2, takes=1, size=48, seed=seed)
    options = {"cropped": True, "set": SMALL, "preparation": {"detector": "viola-jones"}}
    records = facefold.evaluate(drawn, "hog-svm", test=others, track=False, **options)
    assert [record.run["test_dataset"]["name"] for record in records] == ["first", "second"]
    assert records[0].run["test_dataset"]["preparation"]["detector"] == "viola-jones"
    with pytest.raises(facefold.UserError, match="need no detector"):
        facefold.evaluate(drawn, "hog-svm", test=others, test_cropped=True, **options)


def test_a_network_on_clips_leaves_curves_trials_views_and_weights(tmp_path):
    generate(tmp_path / "clips", people=3, takes=2, frames=4, size=32)
    changes = {"input": {"size": 32, "frames": 2, "probes": 42}, "training.epochs": 2}
    changes |= {"search": {"sampler": "kgmo", "trials": 6, "proxy": {"training.steps": 1}}}
    changes |= {"classes": ["happy", "angry", "neutral"]}
    (record,) = facefold.evaluate(
        tmp_path / "clips", "convnet-lstm", "holdout", cropped=True, set=changes, threads=1
    )
    assert set(record.answers["label"]) == {"happiness", "anger", "neutral"}
    assert (len(record.table("curves")), len(record.table("trials"))) == (2, 6)
    assert len(record.metrics["stress"]) == 5
    assert np.allclose(record.answers.filter(like="p.").sum(axis=1), 1)
    assert (record.folder / "weights-0.safetensors").is_file()
    assert facefold.verify(record.folder).mismatches == []


def test_overlapping_parts_of_a_recording_stay_together(tmp_path):
    generate(tmp_path / "set", people=3, takes=1, frames=8, size=32)
    table = pd.read_csv(tmp_path / "set/labels.csv")
    parts = pd.concat([table.assign(start=0.0, end=0.2), table.assign(start=0.1, end=9.0)])
    parts.drop(columns="subject").to_csv(tmp_path / "set/labels.csv", index=False)
    (record,) = facefold.evaluate(
        tmp_path / "set", "hog-svm", "kfold", folds=3, cropped=True, set=SMALL
    )
    sources = record.table("samples")["source"].to_numpy()[record.answers["row"]]
    assert record.metrics["n"] == 42
    assert record.answers.groupby(sources)["fold"].nunique().max() == 1


def test_a_descriptor_trained_on_fer_is_not_tested_on_its_training_images(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (30, 48 * 48)).astype(str)
    usage = ["Training"] * 20 + ["PublicTest"] * 4 + ["PrivateTest"] * 6
    table = {"emotion": np.arange(30) % 2, "pixels": map(" ".join, images), "Usage": usage}
    pd.DataFrame(table).to_csv(path := tmp_path / "fer2013.csv", index=False)
    fer = {"layout": "fer2013"}
    assert facefold.evaluate(path, "swift-svm", "holdout", preparation=fer)[0].metrics["n"] == 6
    with pytest.raises(facefold.UserError, match="trained on FER-2013"):
        facefold.evaluate(path, "swift-svm", "kfold", preparation=fer)
    with pytest.raises(facefold.UserError, match="trained on FER-2013"):
        facefold.evaluate(path, "swift-tuned", "kfold", preparation=fer)

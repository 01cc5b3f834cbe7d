import shutil

import numpy as np
import pandas as pd
import pytest
from commands import run
from PIL import Image

import facefold
from facefold import Predictor, UserError
from facefold.analysis.comparison import rankings
from facefold.auditing.checks import check_folds
from facefold.datasets.demo import generate
from facefold.media import iter_frames, read_image
from facefold.protocols.references import REFERENCE

PLAIN = {"input.descriptor": "pixels", "input.equalise": False, "input.size": 16, "input.probes": 4}
CENTRED = {**PLAIN, "centre_on": 8}
SUBJECTS, LABELS = np.repeat(list("abcde"), 24), np.tile(["dark", "light"], 60)


def images():
    """Subjects differ in brightness far more than the classes do."""
    levels = np.repeat([40, 200, 80, 160, 120], 24) + 16 * (LABELS == "light")
    noise = np.random.default_rng(0).normal(0, 12, (120, 16, 16))
    return (levels[:, None, None] + noise).clip(0, 255).astype(np.uint8)


def loso(pixels, labels=LABELS, changes=CENTRED):
    data = facefold.load(pixels, labels, SUBJECTS)
    return facefold.evaluate(data, "hog-svm", "loso", set=changes, track=False)[0]


def references(record):
    return record.table("samples")[REFERENCE].to_numpy()


def test_centring_takes_the_subject_out_and_is_a_result_of_its_own(desk):
    plain, centred = loso(images(), changes=PLAIN), loso(images())
    assert plain.metrics["accuracy"] < 0.7 < 0.9 < centred.metrics["accuracy"]
    assert (plain.run["tells"], centred.run["tells"]) == ("new faces", "adapted without labels")
    assert [ranking.records for ranking in rankings([centred, plain])] == [[plain], [centred]]
    assert pd.Series(references(centred)).groupby(SUBJECTS).sum().tolist() == [8] * 5
    assert sorted(centred.answers["row"]) == np.flatnonzero(~references(centred)).tolist()
    assert not facefold.verify(centred.folder).mismatches

    centred.table("samples").loc[centred.answers["row"][0], REFERENCE] = True
    assert any("centres on" in fault for fault in check_folds(centred))


def test_neither_a_subjects_labels_nor_their_scored_samples_reach_the_centre(desk):
    def shares(record):
        return record.answers.query("fold == 'a'").set_index("row")["p.dark"]

    first = loso(images())
    labels = np.where(SUBJECTS == "a", LABELS[::-1], LABELS)
    pd.testing.assert_series_equal(shares(loso(images(), labels)), shares(first))

    dropped = shares(first).index[:5]
    kept = np.delete(np.arange(120), dropped)
    data = facefold.load(images()[kept], LABELS[kept], SUBJECTS[kept])
    (fewer,) = facefold.evaluate(data, "hog-svm", "loso", set=CENTRED, track=False)
    np.testing.assert_allclose(shares(fewer), shares(first).drop(dropped), atol=1e-6)


def test_known_faces_stay_known_when_centred(desk):
    data = facefold.load(images(), LABELS, SUBJECTS)
    (record,) = facefold.evaluate(data, "hog-svm", "holdout", set=CENTRED, track=False)
    assert record.run["tells"] == "known faces"


def test_centring_hides_no_doubt_that_two_sets_show_the_same_people(desk):
    def tells(subjects):
        train = facefold.load(images()[:72], LABELS[:72], SUBJECTS[:72], name="one")
        test = facefold.load(images()[72:], LABELS[72:], subjects, name="other")
        (record,) = facefold.evaluate(train, "hog-svm", test=test, set=CENTRED, track=False)
        return record.run["tells"]

    assert tells(SUBJECTS[72:]) == "adapted without labels"
    assert tells(SUBJECTS[:48]) == "people could not be separated"


@pytest.mark.parametrize(
    ("method", "subjects", "count", "cause"),
    [
        ("hog-svm", SUBJECTS, 24, "but a has 24"),
        ("hog-svm", None, 4, "who is in each sample"),
        ("convnet", SUBJECTS, 4, "fixed features"),
    ],
)
def test_what_cannot_be_centred_is_refused(method, subjects, count, cause, desk):
    data = facefold.load(images(), LABELS, subjects)
    with pytest.raises(UserError, match=cause):
        facefold.evaluate(data, method, "kfold", set={"centre_on": count}, track=False)


@pytest.mark.parametrize(("method", "frames"), [("hog-svm", 1), ("swift-svm", 5)])
def test_a_bundle_centred_on_the_same_files_answers_as_the_record(method, frames, desk, tmp_path):
    data = tmp_path / "faces"
    generate(data, people=4, takes=1, size=48, frames=frames)
    table = pd.read_csv(data / "labels.csv")
    split = table["subject"].map({"P01": "test", "P02": "validation"}).fillna("train")
    table.assign(split=split).to_csv(data / "labels.csv", index=False)
    changes = {"centre_on": 3, "input.size": 32, "input.probes": 0}
    options = {"preparation": {"frames": frames} if frames > 1 else {}, "track": False}
    (record,) = facefold.evaluate(data, method, "holdout", set=changes, cropped=True, **options)
    bundle = facefold.export(record, tmp_path / "bundle", track=False)
    assert "centred on 3" in (bundle / "card.md").read_text()

    samples = record.table("samples")
    own = [data / s for s in samples["source"][references(record) & (samples["subject"] == "P01")]]
    predictor = Predictor(bundle, cropped=True, smoothing=0, centre_on=own)
    for _, answer in record.answers.iterrows():
        path = data / samples["source"][answer["row"]]
        (face,) = predictor(path) if frames == 1 else list(predictor.frames(path))[-1].faces
        expected = {label: answer[f"p.{label}"] for label in predictor.labels}
        assert face.probabilities == pytest.approx(expected, abs=5e-3)

    with pytest.raises(UserError, match="adapts to one person"):
        Predictor(bundle, cropped=True)
    with pytest.raises(UserError, match="found in 2"):
        Predictor(bundle, cropped=True, centre_on=own[:2])
    with pytest.raises(UserError, match="one person at a time"):
        facefold.evaluate(data, model=bundle, cropped=True, track=False)
    if frames > 1:
        for number, clip in enumerate(own):
            (folder := tmp_path / "frames" / str(number)).mkdir(parents=True)
            for frame in iter_frames(clip):
                Image.fromarray(frame.pixels).save(folder / f"{frame.index}.png")
        with pytest.raises(UserError, match="found in 1"):
            Predictor(bundle, cropped=True, centre_on=folder)
        from_frames = Predictor(bundle, cropped=True, centre_on=folder.parent).bundle.centre
        np.testing.assert_allclose(from_frames, predictor.bundle.centre, atol=1e-5)
        return
    with pytest.raises(UserError, match="An image is a uint8 array"):
        Predictor(bundle, cropped=True, centre_on=np.zeros((48, 48, 4), np.uint8))
    arrays = Predictor(bundle, cropped=True, centre_on=np.stack(list(map(read_image, own))))
    assert arrays(path) == [face]
    (tmp_path / "theirs").mkdir()
    for file in own:
        shutil.copy(file, tmp_path / "theirs")
    options = "--model", bundle, "--cropped", "--centre-on", "theirs"
    rows = run("facefold", "predict", path, *options, cwd=tmp_path)
    assert f"{face.probabilities['anger']:.4f}"[:-1] in rows.stdout


def test_a_plain_model_cannot_be_centred(drawn):
    with pytest.raises(UserError, match="not trained with centre_on"):
        Predictor(cropped=True, centre_on=drawn)

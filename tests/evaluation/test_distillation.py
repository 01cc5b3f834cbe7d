"""A student learns from a teacher, and never of its test subjects unnoticed."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import toys
from sklearn.model_selection import GroupShuffleSplit

import facefold
from facefold.datasets.demo import generate
from facefold.errors import UserError
from facefold.evaluation.fit import Fit
from facefold.evaluation.method import load_method
from facefold.inference.bundle import SHIPPED
from facefold.models.soft_labels import with_teacher
from facefold.settings.training import Training

pytestmark = pytest.mark.usefixtures("desk")
SMALL = {"input.size": 32, "input.probes": 0}
NET = {**SMALL, "training.epochs": 1, "model.args.widths": [4, 8]}
ONE_FOLD = GroupShuffleSplit(1, test_size=1, random_state=0)


@pytest.fixture
def evaluate(tmp_path):
    def run(data, method, protocol, changes, name):
        options = {"folds": 2} if protocol == "subject-kfold" else {}
        options |= {"set": changes, "out": tmp_path / name, "track": False, "workers": 1}
        return facefold.evaluate(data, method, protocol, **options)[0]

    return run


@pytest.fixture
def student(evaluate):
    def run(data, teacher, protocol="subject-kfold"):
        changes = {**NET, "training.teacher": str(teacher)}
        return evaluate(data, "convnet", protocol, changes, "student")

    return run


@pytest.fixture
def fitted(monkeypatch):
    fits, tune = [], Fit.tune
    monkeypatch.setattr(Fit, "tune", lambda fit: fits.append(fit) or tune(fit))
    return fits


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    generate(folder := tmp_path_factory.mktemp("data") / "six", people=6, takes=1, size=32)
    return folder


@pytest.fixture
def people(drawn):
    """The drawn set, or some of its six subjects."""
    data = facefold.load(drawn, cropped=True)
    names = sorted(data.manifest["subject"].unique())

    def load(*numbers):
        where = {"subject": [names[number] for number in numbers]}
        return facefold.load(drawn, cropped=True, where=where) if numbers else data

    return load


def test_classes_are_matched_by_name_and_unknown_ones_keep_their_labels():
    samples = replace(toys.samples(np.zeros((4, 1)), np.array([0, 1, 2, 0])), labels=tuple("abc"))
    answers = np.array([[0.64, 0.32, 0.04]] * 3)  # Of b, a class that the data lacks, and a.
    soft = with_teacher(samples, answers, list("bxa"), Training(teacher_temperature=2)).votes
    np.testing.assert_allclose(soft, [[0.6, 0.4, 0], [0.1, 0.9, 0], [0, 0, 1], [1, 0, 0]])
    with pytest.raises(UserError, match="two classes in common"):
        with_teacher(samples, answers, list("xya"), Training())


def test_a_record_of_the_same_data_is_fitted_within_each_fold(people, evaluate, student, fitted):
    teacher = evaluate(people(), "hog-svm", "holdout", SMALL, "teacher")
    fitted.clear()
    record = student(people(), teacher.folder.parent)
    assert (record.run["tells"], record.metrics["leak_free"]["leaked"]) == ("new faces", 0)
    teachers, students = fitted[:2], fitted[2:]
    for fold, theirs, ours in zip(record.folds, teachers, students, strict=True):
        assert list(theirs.development.rows) == list(fold.development)
        assert list(theirs.test.rows) == list(fold.train)
        certainty = ours.development.votes.max(1)
        assert certainty[: len(fold.train)].max() < 1 == certainty[len(fold.train) :].min()


def test_kept_weights_teach_where_they_saw_no_more_than_the_fold(people, evaluate, student, fitted):
    teacher = evaluate(people(), "convnet", "holdout", {**NET, "model.grid": 1}, "teacher")
    for protocol, grids in (("holdout", [2]), ("subject-kfold", [1, 1, 2, 2])):
        fitted.clear()
        record = student(people(), teacher.folder, protocol)
        assert [fit.estimator.recipe.model.grid for fit in fitted] == grids
    assert record.run["tells"] == "new faces"


def test_a_finished_teacher_takes_the_claim_only_for_subjects_it_saw(
    people, evaluate, student, tmp_path
):
    first, others = people(0, 1, 2), people(3, 4, 5)
    svm = evaluate(first, "hog-svm", "loso", SMALL, "svm")
    with pytest.raises(UserError, match="run `facefold export`"):
        student(others, svm.folder)
    bundle = facefold.export(svm, tmp_path / "bundle", track=False)
    assert first.manifest["subject"][0] not in (bundle / "bundle.json").read_text()
    network = evaluate(first, "convnet", ONE_FOLD, NET, "network")
    for teacher in (bundle, network.folder):
        assert student(others, teacher, ONE_FOLD).run["tells"] == "new faces"
    leaky = student(people(), bundle)
    assert (leaky.run["tells"], leaky.metrics["leak_free"]["leaked"]) == ("known faces", 21)
    assert facefold.verify(leaky.folder).mismatches == []
    (bundle / "seen.npy").unlink()  # As an imported one.
    assert student(people(), bundle).run["tells"] == "training data not at hand"


def test_a_teachers_files_are_in_the_key(tmp_path):
    def files(teacher):
        return load_method("convnet", {"training.teacher": str(teacher)}, False).code["files"]

    copy = shutil.copytree(SHIPPED, tmp_path / "bundle")
    before = files(copy)
    (copy / "seen.npy").unlink()
    assert files(copy) != before
    (weights := tmp_path / "start.safetensors").touch()
    (recipe := tmp_path / "big.yaml").write_text(f"model: {{weights: {weights}}}")
    assert set(files(recipe)) == {str(recipe), str(weights)}
    with pytest.raises(UserError, match="is no bundle or record"):
        files(tmp_path / "nothing")
    with pytest.raises(UserError, match="teacher_share has no effect"):
        load_method("convnet", {"training.teacher_share": 0.3}, False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("training: {epochs: 3}", "epochs has no effect"), ("classes: [a, b]", "student's classes")],
)
def test_a_teachers_recipe_has_no_setting_without_effect(line, cause, people, student, tmp_path):
    (recipe := tmp_path / "teacher.yaml").write_text(f"model: {{name: svm}}\n{line}")
    with pytest.raises(UserError, match=f"teacher.yaml.*{cause}"):
        student(people(), recipe)

"""What a researcher does from Python: own models, own folds, own predictions."""

import json
import os
import shlex
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from typer.testing import CliRunner

import facefold
from facefold.analysis.settings import applied
from facefold.cli import app
from facefold.datasets.demo import generate
from facefold.evaluation.fit import Fit
from facefold.evaluation.method import load_method
from facefold.models.fingerprint import fingerprint

pytestmark = pytest.mark.usefixtures("desk")
SMALL = {"input.size": 32, "input.probes": 0}
HOG = {**SMALL, "input.descriptor": "hog"}
ELSEWHERE = {"predictions": "mine.csv", "workers": None}


def evaluate(*arguments, **options):
    return facefold.evaluate(*arguments, **{"track": False, "workers": 1, **options})


@pytest.fixture
def data(drawn, desk):
    return facefold.load(drawn, cropped=True)


@pytest.fixture
def other(tmp_path):
    """Other people than `drawn`'s, under other names."""
    generate(folder := tmp_path / "other", people=5, takes=1, size=64, seed=5)
    table = pd.read_csv(folder / "labels.csv")
    table.assign(subject="other " + table["subject"]).to_csv(folder / "labels.csv", index=False)
    return facefold.load(folder, cropped=True)


@pytest.fixture
def trained(monkeypatch, tmp_path):
    """The seed and fold of each fit that is trained, from an empty cache."""
    monkeypatch.setenv("FACEFOLD_CACHE", str(tmp_path / "cache"))
    fits, tune = [], Fit.tune
    monkeypatch.setattr(Fit, "tune", lambda fit: fits.append((fit.seed, fit.fold)) or tune(fit))
    return fits


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(PCA(10, random_state=1), LinearDiscriminantAnalysis()),
        KNeighborsClassifier(4),  # Full of ties.
        RandomForestClassifier(5, random_state=1),  # It depends on the order of the rows.
        SVC(class_weight={"anger": 3}),
    ],
    ids=["pipeline", "neighbours", "forest", "svc"],
)
def test_loso_predictions_are_those_of_cross_val_predict(model, data):
    (record,) = evaluate(data, model, "loso", set=HOG)
    manifest = data.manifest
    expected = cross_val_predict(
        model,
        data.features("hog", size=32),
        manifest["label"].to_numpy(str),
        groups=manifest["subject"],
        cv=LeaveOneGroupOut(),
    )
    assert record.answers.sort_values("row")["predicted"].tolist() == expected.tolist()
    assert not hasattr(model, "classes_")
    assert facefold.verify(record.folder).mismatches == []


def test_a_class_from_an_installed_package_is_searched_through_its_args(data):
    search = {"search.sampler": "grid", "search.space": {"model.args.n_neighbors": [1, 9]}}
    (record,) = evaluate(data, "sklearn.neighbors:KNeighborsClassifier", "loso", set=SMALL | search)
    assert record.table("trials").groupby("model.args.n_neighbors")["value"].mean().nunique() == 2
    assert applied(record)["input.descriptor"] == "pixels"


def test_any_timm_model_is_a_descriptor_and_is_exported_with_its_classifier(data, drawn, tmp_path):
    import timm
    from safetensors.torch import save_file

    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "model.safetensors")
    changes = {**SMALL, "input.descriptor": "test_resnet", "input.weights": str(tmp_path)}
    records = evaluate(data, KNeighborsClassifier(1), "holdout", set=changes)
    predictor = facefold.Predictor(
        facefold.export(records, tmp_path / "b", track=False), cropped=True
    )
    assert predictor(drawn / data.manifest["source"][9])[0].label == data.manifest["label"][9]
    with pytest.raises(facefold.UserError, match="was a Python object"):
        facefold.export(records[0].folder, tmp_path / "c")


class Constant(ClassifierMixin, BaseEstimator):
    def fit(self, values, targets):
        self.classes_ = np.unique(targets)
        return self

    def predict(self, values):
        return self.classes_[[0] * len(values)]


def test_what_no_library_converts_is_scored_but_not_exported(data, tmp_path):
    records = evaluate(data, Constant(), "holdout", set=HOG)
    assert records[0].metrics["accuracy"] == pytest.approx(1 / 7)
    with pytest.raises(facefold.UserError, match="cannot convert this Constant"):
        facefold.export(records, tmp_path / "bundle")


def test_an_objects_key_follows_its_code_and_globals_but_not_its_docstrings():
    def key(body="return WEIGHT", weight=1):
        exec(f"class M:\n    def fit(self):\n        {body}", scope := {"__name__": "__main__"})
        scope["WEIGHT"] = weight
        return fingerprint(scope["M"])

    assert key() == key("'Words.'; return WEIGHT  # More words.")
    assert len({key(), key(weight=2), key("return -WEIGHT")}) == 3
    assert fingerprint(SVC(C=1)) == fingerprint(SVC(C=1)) != fingerprint(SVC(C=2))


def key_of(source, **scope):
    exec(source, scope := {"__name__": "__main__", **scope})
    return fingerprint(scope["model"])


def test_an_objects_key_ignores_what_its_code_does_not_read():
    source = "def model(self):\n    {}\n    self.data = None"
    plain = key_of(source.format("#"), data=1)
    assert plain == key_of(source.format("'Words.'"), data=threading.Lock())
    assert fingerprint({0, 8}) == fingerprint({8, 0}) != fingerprint({0, 9})


@pytest.mark.parametrize(
    "source",
    [
        "import functools\nmodel = functools.cache(lambda: {})",
        "import functools\nclass model:\n    x = functools.cached_property(lambda self: {})",
        "import dataclasses\n@dataclasses.dataclass\nclass model:\n    x: int = {}",
        "import my_settings\nmy_settings.RATE = {}\nmodel = lambda: my_settings.RATE",
    ],
    ids=["cached function", "cached property", "dataclass", "set in a module"],
)
def test_an_objects_key_follows_what_pickle_would_miss(source, tmp_path, monkeypatch):
    (tmp_path / "my_settings.py").write_text("RATE = 0")
    monkeypatch.syspath_prepend(tmp_path)
    first, again, changed = (key_of(source.format(value)) for value in (1, 1, 2))
    assert first == again != changed


@pytest.mark.parametrize(
    "source", ["import outer\nmodel = lambda: outer.run()", "def model():\n    import outer"]
)
def test_an_objects_key_follows_the_files_that_it_imports(source, tmp_path, monkeypatch):
    (tmp_path / "outer.py").write_text("def run():\n    from inner import RATE")
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("outer", None)  # The other case's.
    keys = set()
    for rate in (1, 2):
        (tmp_path / "inner.py").write_text(f"RATE = {rate}")
        keys.add(key_of(source))
    assert len(keys) == 2


def test_a_network_is_trained_again_at_each_size_above_the_crops_own(data, trained):
    net = {"input.probes": 0, "training.epochs": 1, "model.args.widths": (4, 8)}
    records = evaluate(data, "convnet", "holdout", set=net, grid={"input.size": [48, 64]})
    assert len(trained) == 2
    assert not records[0].table("predictions").equals(records[1].table("predictions"))


def test_the_libraries_and_the_python_files_that_own_code_uses_are_in_the_key(desk):
    code = "import os, scipy.stats\nfrom sklearn.svm import SVC\ndef make(config): return SVC()\n"
    (desk / "configured.py").write_text(code)
    (desk / "config.py").write_text("RATE = 1")
    method = load_method("configured:make", {"model.args.config": "config.py"}, clips=False)
    assert set(method.code["files"]) == {"configured.py", "config.py"}
    assert set(method.libraries) == {"numpy", "scipy", "scikit-learn", "sklearn"}


def test_a_search_that_shuffles_leaves_numpys_generator_alone(data, trained):
    model = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=KFold(2, shuffle=True))
    before = np.random.get_state()[1:3]  # noqa: NPY002
    evaluate(data, model, "holdout", set=HOG)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_a_grid_takes_numpys_values(data):
    grid = {"model.args.n_neighbors": np.arange(1, 3)}
    records = evaluate(data, KNeighborsClassifier, "holdout", set=HOG, grid=grid)
    assert [applied(record)["model.args.n_neighbors"] for record in records] == [1, 2]


def test_splitters_that_print_alike_keep_their_own_records(data):
    with np.printoptions(threshold=5, edgeitems=1):
        splitters = [PredefinedSplit([0, *np.roll([0, 1, 1] * 11, n), 0]) for n in (0, 1)]
        folders = {evaluate(data, "hog-svm", own, set=SMALL)[0].folder for own in splitters}
    assert len(folders) == 2


def test_only_new_work_is_trained(drawn, trained):
    def count(protocols, **options):
        trained.clear()
        evaluate(drawn, "hog-svm", protocols, cropped=True, **{"set": SMALL, **options})
        return sorted(trained)

    assert count("holdout") == [(0, "holdout")]
    assert count("holdout", seeds=[3, 0]) == [(3, "holdout")]
    assert count(["loso", "holdout"]) == [(0, f"P0{number}") for number in range(1, 6)]
    assert count("holdout", set={**SMALL, "training.balance": "weights"}) == [(0, "holdout")]


def test_a_replaced_file_in_the_args_trains_again(data, trained, desk):
    code = "from sklearn.dummy import DummyClassifier\ndef make(table): return DummyClassifier()\n"
    (desk / "my_model.py").write_text(code)

    def count():
        trained.clear()
        (record,) = evaluate(data, "my_model:make", "holdout", set=HOG | {"model.args.table": "w"})
        return len(trained), record

    (desk / "w").write_text("one")
    first, record = count()
    (desk / "my_model.py").write_text(f'"""Words."""\n{code}# More words.\n')
    assert (first, count()[0], facefold.verify(record.folder).passed) == (1, 0, True)
    (desk / "w").write_text("two")
    assert "w has changed since it was used" in facefold.verify(record.folder).mismatches[0]
    assert count()[0] == 1


def test_given_folds_and_a_splitter_are_kept_as_they_are(data, drawn):
    table = data.manifest.assign(path=[drawn / source for source in data.manifest["source"]])
    table = table[["path", "label", "subject"]].assign(fold=np.arange(35) % 2 * 8 + 2)
    (given,) = evaluate(table, "hog-svm", "given", cropped=True, set=SMALL)
    assert (given.run["fold_names"], given.run["tells"]) == (["2", "10"], "known faces")
    (split,) = evaluate(data, "hog-svm", GroupKFold(2), set=SMALL)
    expected = GroupKFold(2).split(table, groups=table["subject"])
    assert [list(fold.test) for fold in split.folds] == [list(test) for _, test in expected]
    assert (split.run["protocol"], split.run["tells"]) == ("GroupKFold", "new faces")
    assert all(facefold.verify(record.folder).passed for record in (given, split))


def test_a_learning_curve_trains_on_ever_more_subjects_for_one_test(data):
    records = evaluate(data, "hog-svm", "learning-curve", set=SMALL)
    assert [record.run["protocol"] for record in records] == ["subjects-2", "subjects-4"]
    few, more = (set(data.manifest["subject"][r.folds[0].development]) for r in records)
    assert (len(few), len(more), few < more) == (2, 4, True)
    assert records[0].run["test_digest"] == records[1].run["test_digest"]
    assert facefold.verify(records[0].folder.parent).mismatches == []


def test_adapting_trains_on_k_samples_of_the_subject_and_does_not_score_them(data):
    (record,) = evaluate(data, "hog-svm", "adapt-3", set=SMALL)
    shown = data.manifest.iloc[record.folds[0].train].query("subject == 'P01'")
    assert (len(shown), shown["label"].nunique(), record.metrics["n"]) == (3, 3, 20)
    assert record.run["tells"] == "adapted to the subject"
    assert facefold.verify(record.folder).mismatches == []


def test_several_sets_give_leave_one_dataset_out_or_a_matrix(data, other):
    (left_out,) = evaluate([data, other], "hog-svm", set=SMALL)
    assert (left_out.run["fold_names"], left_out.metrics["n"]) == (["drawn", "other"], 70)
    assert left_out.run["tells"] == "new faces and cameras"
    matrix = evaluate([data, other], "hog-svm", "cross-dataset", set=SMALL)
    assert [record.run["experiment"].removesuffix("-hog-svm") for record in matrix] == [
        *("drawn", "other", "drawn-to-other", "other-to-drawn")
    ]
    assert all(facefold.verify(record.folder).passed for record in [left_out, *matrix])


def test_two_sessions_of_the_same_subjects_are_not_new_faces(data, tmp_path):
    generate(later := tmp_path / "later", people=5, takes=1, size=64, seed=7)
    (record,) = evaluate(data, "hog-svm", test=later, test_cropped=True, set=SMALL)
    assert "new faces" not in record.run["tells"]
    assert "subjects of the same name" in record.run["reasons"][0]


def test_a_cross_dataset_bundle_is_the_model_that_was_scored(data, other, tmp_path):
    two = facefold.load(other.path, cropped=True, where={"label": ["happiness", "neutral"]})
    (record,) = evaluate(data, "hog-svm", test=two, set=SMALL)
    bundle = facefold.export(record.folder.parent, tmp_path / "bundle", track=False)
    (scored,) = evaluate(two, model=bundle, workers=None)
    assert json.loads((bundle / "bundle.json").read_text())["labels"] == ["happiness", "neutral"]
    assert scored.answers["predicted"].tolist() == record.answers["predicted"].tolist()
    assert "this very model" in (bundle / "card.md").read_text()


def test_a_model_that_newer_code_fits_otherwise_is_not_the_scored_one(
    data, other, tmp_path, monkeypatch
):
    records = evaluate(data, "hog-svm", test=other, set=SMALL)
    monkeypatch.setattr("facefold.evaluation.tuning.fit_temperature", lambda *given: 50.0)
    bundle = facefold.export(records, tmp_path / "bundle", track=False)
    assert "this very model" not in (bundle / "card.md").read_text()


def test_weights_carry_what_they_were_trained_on(data, other, tmp_path):
    from safetensors.numpy import load_file, save_file

    net = {**SMALL, "training.epochs": 1, "model.args.widths": [4, 8]}
    (first,) = evaluate(data, "convnet", "holdout", set=net)
    shutil.copy(first.folder / "weights-0.safetensors", start := tmp_path / "start.safetensors")

    def from_them(data):
        changes = {**net, "model.weights": str(start)}
        (record,) = evaluate(data, "convnet", "subject-kfold", folds=2, set=changes)
        assert facefold.verify(record.folder).mismatches == []
        return record.run["tells"], record.metrics["leak_free"]["leaked"]

    assert from_them(data) == ("known faces", 28)
    assert from_them(other) == ("new faces", 0)
    save_file(load_file(start), start)  # As the first release wrote them.
    assert from_them(other) == ("training data not at hand", 0)


def test_the_svms_problem_follows_its_training_rows_and_is_recorded(data, monkeypatch, trained):
    def ran(limit):
        monkeypatch.setattr("facefold.models.svm.LIBSVM_LIMIT", limit)
        (record,) = evaluate(data, "hog-svm", "holdout", set=SMALL)
        return applied(record)["model.solver"], record.run["fits"][0]["ran"]["loss"]

    assert (ran(28), ran(27)) == (("libsvm", "hinge"), ("primal", "squared hinge"))


def test_predictions_from_elsewhere_join_the_paired_tests(data):
    (ours,) = evaluate(data, "hog-svm", "loso", seeds=[0, 1], set=SMALL)
    table = ours.answers.drop(columns=["predicted", "label"]).filter(regex=r"^(id|seed|fold|p\.)")
    (theirs,) = facefold.evaluate(data, predictions=table, name="theirs")
    assert [theirs.run[key] for key in ("made", "protocol", "tells", "seeds")] == [
        *("elsewhere", "loso", "new faces", [0, 1])
    ]
    assert theirs.run["test_digest"] == ours.run["test_digest"]
    assert theirs.metrics["interval"] == ours.metrics["interval"]
    verdict = facefold.verify(theirs.folder)
    assert (verdict.mismatches, verdict.unchecked) == ([], [])


def test_predictions_earn_no_more_than_their_folds_show(data):
    def record(table):
        (made,) = facefold.evaluate(data, predictions=table, track=False)
        assert facefold.verify(made.folder).mismatches == []
        return made.run["protocol"], made.run["tells"], made.metrics["accuracy"]

    perfect = data.manifest[["id"]].assign(predicted=data.manifest["label"])
    assert record(perfect) == ("as-is", "training data not at hand", 1)
    assert record(perfect.assign(fold=np.arange(35) % 3)) == ("given", "known faces", 1)
    by_subject = perfect.assign(fold=data.manifest["subject"])
    assert record(by_subject[1:]) == ("loso", "new faces", 34 / 35)


def test_what_a_record_shows_gives_its_predictions_again(drawn, trained, tmp_path):
    options = {
        "cropped": True,
        "preparation": {"size": 40, "where": {"subject": ["P01", "P02", "P03"]}},
    }
    changes = {**SMALL, "input.size": 64, "search.space": {"model.C": [1e-4, 1e-3]}}
    (record,) = evaluate(
        drawn, "lbp-svm", "subject-kfold", folds=3, seeds=[4], set=changes, **options
    )
    shown = applied(record)
    assert not {"training.epochs", "search.trials", "preparation.align"} & shown.keys()

    shutil.rmtree(tmp_path / "cache/fits")
    words = [*shlex.split(record.run["command"])[1:], "--no-track", "--json", "--out", "again"]
    (result,) = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    again = pd.read_parquet(Path(result["record"], "predictions.parquet"))
    pd.testing.assert_frame_equal(again, record.table("predictions"))

    def section(*names):
        return {key: value for key, value in shown.items() if key.split(".")[0] in names}

    assert (shown["model.C"], shown["input.size"]) == (1e-4, 40)  # The crops are not enlarged.
    (tmp_path / "empty.yaml").write_text("{}")
    (fed_back,) = evaluate(
        drawn,
        tmp_path / "empty.yaml",
        record.run["protocol"],
        set=section("input", "model", "training"),
        preparation={key.split(".")[1]: value for key, value in section("preparation").items()},
        **section("seeds", "folds"),
    )
    pd.testing.assert_frame_equal(fed_back.table("predictions"), record.table("predictions"))


def test_a_searched_networks_settings_and_command_give_its_predictions_again(data, trained, desk):
    changes = {**SMALL, "training.epochs": 2, "model.args.widths": [4, 8]}
    search = {"search.sampler": "kgmo", "search.trials": 2, "search.proxy.training.epochs": 1}
    (record,) = evaluate(data, "convnet", "holdout", set=changes | search, threads=1)
    own = ("input.", "model.", "training.")
    shown = {key: value for key, value in applied(record).items() if key.startswith(own)}
    (desk / "empty.yaml").write_text("{}")
    (fed_back,) = evaluate(data, "empty.yaml", "holdout", set=shown, threads=1)

    shutil.rmtree(Path(os.environ["FACEFOLD_CACHE"], "fits"))
    words = [*shlex.split(record.run["command"])[1:], "--no-track", "--json", "--out", "again"]
    (result,) = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    again = pd.read_parquet(Path(result["record"], "predictions.parquet"))
    assert len(trained) == 3
    for predictions in (fed_back.table("predictions"), again):
        pd.testing.assert_frame_equal(predictions, record.table("predictions"), check_exact=True)


def test_repeated_methods_and_a_grid_all_run(drawn):
    words = ["evaluate", str(drawn), "--cropped", "--protocol", "holdout", "--no-track", "--json"]
    words += ["--method", "hog-svm", "--method", "lbp-svm", "--grid", "input.size=[16, 32]"]
    results = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert [result["label"] for result in results] == [
        f"{method} (size={size})" for method in ("hog-svm", "lbp-svm") for size in (16, 32)
    ]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("hog-svm", {"set": {"training.epochs": 20}}, "training.epochs has no effect on svm"),
        ("hog-svm", {"set": {"input.radius": 2}}, "input.radius has no effect"),
        ("hog-svm", {"set": {"input.frames": 2}}, "input.frames has no effect"),
        ("hog-svm", {"set": {"search.trials": 3}}, "search.trials has no effect"),
        ("hog-svm", {"set": {"search.space.training.epochs": [1, 2]}}, "over training.epochs"),
        ("hog-svm", {"set": {"input.descriptor": "hgo"}}, "there is no 'hgo'"),
        ("hog-svm", {"protocols": "loso", "folds": 3}, "number of folds has no effect"),
        ("hog-svm", {"protocols": "lsoo"}, "did you mean 'loso'"),
        ("hog-svm", {"protocols": GroupKFold}, "is no protocol"),
        ("hog-svm", {"cropped": True}, "cropped already"),
        ("convnet", {"set": {"model.C": 2}}, "model.C has no effect on convnet"),
        ("convnet", {"set": {"model.hidden": 2}}, "model.hidden has no effect"),
        (
            "convnet",
            {"set": {"search": {"sampler": "grid", "space": {"training.votes": [True, False]}}}},
            "cannot change training.votes",
        ),
        (SVC(), {"set": {"model.args.gama": 1}}, "cannot be built with model.args"),
        (SVC(), {"set": {"model.args.kernel": np.dot}}, "no record can hold"),
        (SVC(), {"set": ["model.args.C=1"]}, "takes a dictionary"),
        (KNeighborsClassifier(99), {"set": HOG, "protocols": "holdout"}, "cannot predict"),
        ("convnet", {"set": {"training.loss": "__main__:Loss"}}, "move it to a module"),
        (None, {**ELSEWHERE, "protocols": "cross-dataset"}, "needs a second set"),
        (None, {**ELSEWHERE, "folds": 3}, "--folds has no effect"),
        (Ridge(), {}, "is a regressor"),
        (object(), {}, "is no nn.Module"),
        ("absent_package:Model", {}, "no installed package"),
    ],
)
def test_what_cannot_act_is_refused(method, options, message, data):
    with pytest.raises(facefold.UserError, match=message):
        evaluate(data, method, **options)


def test_features_take_no_setting_without_an_effect(data):
    with pytest.raises(facefold.UserError, match="radius has no effect on hog"):
        data.features("hog", radius=2)
    assert not np.array_equal(data.features("lbp", radius=2), data.features("lbp"))


@pytest.mark.parametrize("protocol", ["cross-dataset", "learning-curve", None])
def test_what_gives_no_folds_of_one_set_is_refused(protocol, data):
    with pytest.raises(facefold.UserError):
        data.folds(protocol)


@pytest.mark.parametrize(("column", "value"), [("label", "fear"), ("split", "test")])
def test_an_edited_manifest_is_not_passed_over(column, value, data):
    data.manifest.loc[0, column] = value
    with pytest.raises(facefold.UserError, match="was edited"):
        evaluate(data, "hog-svm")


def test_arrays_are_a_data_set_and_the_process_stays_as_it_was(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = dict(os.environ), np.random.get_state()[1].tolist()  # noqa: NPY002
    arrays = facefold.load(data.faces[:, 0], data.manifest["label"], data.manifest["subject"])
    (ours,), (theirs,) = (evaluate(own, "hog-svm", "loso", set=SMALL) for own in (arrays, data))
    assert ours.answers["predicted"].tolist() == theirs.answers["predicted"].tolist()
    assert (dict(os.environ), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
    assert not list(tmp_path.glob("mlflow*"))
    assert facefold.verify(ours.folder).mismatches == []

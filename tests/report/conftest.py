import shutil
from html.parser import HTMLParser
from urllib.parse import unquote

import pandas as pd
import pytest
from PIL import Image

import facefold
from facefold.analysis.summary import summarise
from facefold.datasets.demo import generate
from facefold.records.record import Record

SMALL = {"input.size": 32}
SEARCH = {"search.trials": 7, "search.space": {"model.C": {"low": 1e-4, "high": 1.0, "log": True}}}


class Page(HTMLParser):
    """What a browser would make of some HTML: its elements and its visible text."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())
        images = [attributes for tag, attributes in self.elements if tag == "img"]
        self.faces = [image for image in images if image["src"].startswith("data:image/jpeg")]
        self.files = {
            own["download"]: unquote(own["href"].partition(",")[2])
            for _, own in self.elements
            if "download" in own
        }

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.text += data


@pytest.fixture(scope="session")
def parse():
    return Page


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module", autouse=True)
def _one_cache(root):
    """Or every test would draw its plots again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FACEFOLD_CACHE", str(root / ".facefold"))
        yield


@pytest.fixture(scope="session")
def evaluate(root):
    """Evaluates on `demo`; on `studio`, the same faces passed off as real; or on `wild`.

    `wild` has no subjects, but a split, two leaks, a label conflict, a blank image,
    an unreadable file, and markup in a label, an attribute and a file name.
    """
    generate(root / "demo", people=4, takes=2, size=48)
    for name in ("studio", "wild"):
        shutil.copytree(root / "demo", root / name, ignore=shutil.ignore_patterns("*.txt"))
    wild = root / "wild"
    table = pd.read_csv(wild / "labels.csv")
    table["split"] = table.pop("subject").map(lambda who: "test" if who == "P04" else "train")
    shutil.copy(wild / "P01/anger-1.png", wild / "P04/anger-1.png")
    shutil.copy(wild / "P01/sadness-1.png", wild / "P04/neutral-1.png")
    Image.new("RGB", (48, 48)).save(wild / "P02/fear-1.png")
    (wild / "P04/fear-1.png").write_bytes(b"not an image")
    (wild / "P04/anger-1.png").rename(wild / "a' onload='b&amp;.png")
    table = table.replace({"P04/anger-1.png": "a' onload='b&amp;.png", "dark": "<u>dark"})
    table["label"] = table["label"].replace("fear", '=<script>"x"</script>')
    table.to_csv(wild / "labels.csv", index=False)

    def run(name, protocols, method="hog-svm", changes=(), **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(root)
            options |= {"track": False}  # Starting MLflow would cost more than all these tests.
            options |= {"set": SMALL | dict(changes), "out": root / "records", "cropped": True}
            if "kfold" in str(protocols):
                options = {"folds": 2, **options}
            return facefold.evaluate(name, method, protocols, workers=1, **options)

    return run


@pytest.fixture(scope="session")
def demo(evaluate):
    return [*evaluate("demo", ["kfold", "loso"]), *evaluate("demo", "loso", "lbp-svm")]


@pytest.fixture(scope="session")
def studio(evaluate):
    return evaluate("studio", ["holdout", "kfold", "loso", "oversample-first"])


@pytest.fixture(scope="session")
def wild(evaluate):
    return evaluate("wild", "holdout")


@pytest.fixture(scope="session")
def searched(evaluate):
    return [
        evaluate("studio", "holdout", changes=SEARCH | {"search.sampler": name}, seeds=[0, 1])[0]
        for name in ("kgmo", "random")
    ]


@pytest.fixture
def variant(tmp_path_factory):
    """A copy of a record as another experiment, with other entries in its run and tables."""

    def make(record, tables=(), **run):
        folder = tmp_path_factory.mktemp("variant")
        shutil.copytree(record.folder, folder, dirs_exist_ok=True)
        for name, table in dict(tables).items():
            table.to_parquet(folder / f"{name}.parquet")
        copy = Record(folder)
        key = folder.name[::-1]
        copy.run |= {"key": key, "experiment_key": key, **run}
        return copy

    return make


@pytest.fixture
def answering(variant):
    """A variant whose `predicted` is a function of the predictions, with its metrics to match."""

    def make(record, predicted, **run):
        answers = record.table("predictions")
        copy = variant(
            record, {"predictions": answers.assign(predicted=predicted)}, mistakes=[], **run
        )
        copy.run["metrics"] = summarise(copy)
        return copy

    return make


@pytest.fixture
def perfect(answering):
    return lambda record, **run: answering(record, lambda answers: answers["label"], **run)


@pytest.fixture(scope="session")
def crossed(evaluate, root):
    """`studio` tested on `pair`, which has other people and two classes; and the other way."""
    generate(root / "pair", people=3, takes=2, size=48, seed=1)
    for note in (root / "pair").glob("*.txt"):
        note.unlink()
    table = pd.read_csv(root / "pair/labels.csv").query("label in ('anger', 'happiness')")
    table.assign(subject="Q" + table["subject"]).to_csv(root / "pair/labels.csv", index=False)
    return [
        evaluate(train, "cross-dataset", test=test, test_cropped=True)[0]
        for train, test in (("studio", "pair"), ("pair", "studio"))
    ]


@pytest.fixture
def curve(studio, variant, perfect):
    same = {"experiment_key": "curve", "label": "svm"}
    loso = studio[2]
    return [
        variant(loso, protocol="subjects-2", **same),
        perfect(loso, protocol="subjects-10", **same),
    ]

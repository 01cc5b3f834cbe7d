import json
import shutil

import pandas as pd
import pytest
from commands import run
from PIL import Image, ImageOps

import facefold
from facefold.datasets.demo import generate
from facefold.report.text import audit_text

pytestmark = pytest.mark.usefixtures("desk")


@pytest.fixture(scope="module")
def flawed(drawn, tmp_path_factory):
    """Its test set has an exact copy under another label, a mirrored copy, and a blank."""
    shutil.copytree(drawn, folder := tmp_path_factory.mktemp("audit") / "flawed")
    table = pd.read_csv(folder / "labels.csv").assign(split=["train"] * 27 + ["test"] * 8)
    paths = [folder / path for path in table["path"]]
    shutil.copy(paths[1], paths[28])
    ImageOps.mirror(Image.open(paths[8])).save(paths[29])
    Image.new("L", (48, 48), 90).save(paths[30])
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def their_result(folder, path, rows=slice(27, None), **columns):
    table = pd.read_csv(folder / "labels.csv")[rows]
    table[["path"]].assign(**{"predicted": table["label"], **columns}).to_csv(path, index=False)
    return path


def scored(folder, predictions, **options):
    result = facefold.audit(folder, predictions=predictions, cropped=True, **options)
    assert predictions.name in result.page()
    return result.findings["predictions"]


def test_every_planted_flaw_is_found_and_nothing_else(flawed, desk):
    done = run("facefold", "audit", flawed, "--cropped", "--json", "--out", "a.html", cwd=desk)
    found = json.loads(done.stdout)
    assert [found[key] for key in ("samples", "subjects", "distinct", "blank")] == [35, 5, 34, 1]
    assert found["conflicts"]["exact"] == 1
    assert found["leaks"] == {
        "validation": None,
        "test": {"exact": 1, "near": 2, "n": 8, "people": ["P04"]},
    }
    assert (desk / "a.html").read_text("utf-8").count("data:image") >= 2


def test_leaks_between_two_sets(flawed, drawn, tmp_path):
    table = pd.read_csv(drawn / "labels.csv")
    for name, rows in (("ours", table[:21]), ("theirs", table[27:])):
        rows = rows.assign(path=[flawed / path for path in rows["path"]])
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    options = {"against": tmp_path / "ours.csv", "cropped": True}
    result = facefold.audit(tmp_path / "theirs.csv", **options)
    assert result.findings["leaks"]["test"] == {"exact": 1, "near": 2, "n": 8, "people": None}
    assert len(result.suspects) == len(result.findings["suspects"]) == 2

    predictions = tmp_path / "p.csv"
    pd.read_csv(tmp_path / "theirs.csv").rename(columns={"label": "predicted"}).to_csv(predictions)
    assert (
        scored(tmp_path / "theirs.csv", predictions, against=options["against"])["leaks"]["near"]
        == 2
    )


def test_another_tools_result_is_scored_with_and_without_leaks(flawed, tmp_path):
    labels = pd.read_csv(flawed / "labels.csv")["label"]
    guesses = [*labels[28:31], "", "contempt", "contempt"]
    found = scored(
        flawed, their_result(flawed, tmp_path / "p.csv", slice(28, 34), predicted=guesses)
    )
    assert (found["n"], found["accuracy"], found["accuracy_with_left_out"]) == (6, 3 / 6, 3 / 8)
    assert len(found["left_out"]) == 2
    assert (found["leaks"]["near"], found["leak_free"]["accuracy"]) == (2, 1 / 4)


def test_folds_say_what_was_trained_on(flawed, tmp_path):
    path = their_result(flawed, tmp_path / "p.csv", slice(None), fold=[0] * 5 + [1] * 30)
    leaks = scored(flawed, path)["leaks"]
    assert (leaks["exact"], leaks["near"], leaks["people"]) == (2, 2, ["P01"])


def test_without_training_data_leaks_cannot_be_checked(drawn, tmp_path):
    path = their_result(drawn, tmp_path / "p.csv")
    findings = facefold.audit(drawn, predictions=path, cropped=True).findings
    assert findings["leaks"]["test"] is findings["predictions"]["leaks"] is None
    assert "cannot be checked" in audit_text(findings)


def test_a_table_from_a_windows_spreadsheet_scores_the_same(flawed, tmp_path):
    table = pd.read_csv(flawed / "labels.csv")[27:]
    lines = [
        "C:\\faces\\" + row.path.replace("/", "\\") + f";{row.label.title()}"
        for row in table.itertuples()
    ]
    path = tmp_path / "p.csv"
    path.write_text(
        "\r\n".join(["My run;", "Path;Predicted", *lines, ";"]), "utf-8-sig", newline=""
    )
    found = scored(flawed, path)
    assert (found["n"], found["accuracy"]) == (8, 1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"predicted": 3}, "row 2: '3' is not a label.*write names"),
        ({"predicted": "hapiness"}, "did you mean 'happiness'"),
        ({"path": "elsewhere.png"}, "'elsewhere.png' is not in the data set"),
    ],
)
def test_doubtful_tables_are_refused(flawed, tmp_path, columns, message):
    path = their_result(flawed, tmp_path / "p.csv")
    pd.read_csv(path).assign(**columns).to_csv(path, index=False)
    with pytest.raises(facefold.UserError, match=message):
        facefold.audit(flawed, predictions=path, cropped=True)


def test_a_sample_predicted_twice_is_refused(flawed, tmp_path):
    path = their_result(flawed, tmp_path / "p.csv")
    pd.read_csv(path).iloc[[0, 1, 0]].to_csv(path, index=False)
    with pytest.raises(facefold.UserError, match="rows 2 and 4 both predict"):
        facefold.audit(flawed, predictions=path, cropped=True)


def test_a_test_set_that_repeats_validation_is_a_finding(drawn, tmp_path):
    shutil.copytree(drawn, folder := tmp_path / "set")
    table = pd.read_csv(folder / "labels.csv")
    shutil.copy(folder / table["path"][21], folder / table["path"][28])
    table["split"] = ["train"] * 21 + ["validation"] * 7 + ["test"] * 7
    table.to_csv(folder / "labels.csv", index=False)
    findings = facefold.audit(folder, cropped=True).findings
    assert (findings["leaks"]["test"]["near"], findings["test_in_validation"]["exact"]) == (0, 1)


def test_overlapping_parts_of_a_recording_are_leaks(tmp_path):
    generate(tmp_path / "set", people=1, takes=1, frames=8, size=32)
    table = pd.read_csv(tmp_path / "set/labels.csv")
    train, test = table.assign(start=0, end=0.2), table.assign(start=0.15, end=9)
    parts = pd.concat([train.assign(split="train"), test.assign(split="test")])
    parts.to_csv(tmp_path / "set/labels.csv", index=False)
    assert facefold.audit(tmp_path / "set", cropped=True).findings["leaks"]["test"]["near"] == 7

    for name, rows in (("train", train), ("test", test)):
        rows.to_csv(tmp_path / f"set/{name}.csv", index=False)
    options = {"against": tmp_path / "set/train.csv", "cropped": True}
    findings = facefold.audit(tmp_path / "set/test.csv", **options).findings
    assert (findings["leaks"]["test"]["near"], findings["shared_names"]) == (7, ["P01"])


def test_an_honest_result_with_seeds_and_codes_is_scored(drawn):
    table = pd.read_csv(drawn / "labels.csv")
    codes, names = pd.factorize(table["label"])
    runs = [table.assign(predicted=guess, seed=seed) for seed, guess in enumerate((codes, 0))]
    frame = pd.concat(runs).rename(columns={"subject": "fold"})
    settings = {"labels": list(names)}
    result = facefold.audit(drawn, predictions=frame, cropped=True, preparation=settings)
    found = result.findings["predictions"]
    assert (found["n"], found["leaks"]["near"], found["leaks"]["people"]) == (35, 0, [])
    assert found["accuracy"] == found["leak_free"]["accuracy"] == pytest.approx((1 + 1 / 7) / 2)
    assert "No predicted sample" in audit_text(result.findings)

import shutil

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import facefold
from facefold.auditing.listing import check_list, write_list
from facefold.cli import app
from facefold.errors import UserError
from facefold.report.page import report_page

pytestmark = pytest.mark.usefixtures("desk")
HEADER = "id,source,finding,other,score"


@pytest.fixture(scope="module")
def flawed(sitters, tmp_path_factory):
    """A formula for a name, with a wrong label; a leak; a blank; and all fear in another format."""
    folder, table = tmp_path_factory.mktemp("list"), sitters[1][:70].copy()
    table["split"] = ["train"] * 56 + ["test"] * 14
    table["path"] = [f"{n}.{'bmp' if c == 'fear' else 'png'}" for n, c in enumerate(table["label"])]
    happy = table.index[table["label"] == "happiness"]
    table.loc[happy[1], ["path", "label"]] = "=1+1.png", "sadness"
    for image, path in zip(sitters[0], table["path"], strict=False):
        Image.fromarray(image).save(folder / path)
    shutil.copy(folder / table["path"][happy[0]], folder / table["path"][happy[-1]])
    Image.new("RGB", (64, 64)).save(folder / "0.png")
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def test_exclude_takes_the_list(flawed, tmp_path):
    listed = tmp_path / "findings.csv"
    done = CliRunner().invoke(app, ["audit", str(flawed), "--cropped", "--list", str(listed)])
    assert done.stdout.splitlines()[1].startswith("- Shortcut:")
    assert "fear by file format" in done.stdout
    table = pd.read_csv(listed)
    assert ",".join(table) == HEADER
    assert table["finding"].unique().tolist() == ["leak", "copy", "blank", "doubtful label"]
    doubt = table[table["finding"] == "doubtful label"].iloc[0]
    assert doubt[["source", "other"]].tolist() == ["'=1+1.png", "happiness"]

    whole = facefold.load(flawed, cropped=True).manifest["id"]
    kept = facefold.load(flawed, cropped=True, exclude=str(listed)).manifest["id"]
    assert set(whole) - set(kept) == set(table["id"].str.lstrip("'"))


def test_a_list_without_findings_excludes_nothing(flawed, tmp_path):
    (listed := tmp_path / "findings.csv").write_text(f"{HEADER}\n")
    assert len(facefold.load(flawed, cropped=True, exclude=str(listed))) == 70


def test_a_list_replaces_only_its_own_unedited_self(tmp_path):
    listed = tmp_path / "findings.csv"
    write_list(listed, pd.DataFrame({"id": ["a", "b"]}))
    check_list(listed, [])
    with pytest.raises(UserError, match="The input"):
        check_list(listed, [listed])
    listed.write_text("id\na\n")
    with pytest.raises(UserError, match="not as this command wrote it"):
        check_list(listed, [])
    with pytest.raises(UserError, match=r"findings\.csv"):
        check_list(tmp_path / "findings.xlsx", [])


def test_the_report_gives_the_score_without_doubts_beside_the_full_one(flawed, tmp_path):
    data = facefold.load(flawed, cropped=True)
    (record,) = facefold.evaluate(data, "hog-svm", ["kfold"], out=tmp_path, track=False)
    doubted = record.answers["id"].isin(d["id"] for d in record.run["audit"]["doubtful_labels"])
    page = report_page([record], draw=False)
    assert page.index("Shortcut:") < page.index('<section id="set-1">')
    assert f">{record.metrics['accuracy']:.1%}</a>" in page
    assert f"without {doubted.sum()} doubtful label" in page
    assert f", {record.answers['correct'][~doubted].mean():.1%} (" in page

import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from facefold import UserError
from facefold.cli import app
from facefold.inference.bundle import SHIPPED, check_target, load_bundle
from facefold.outputs import is_report

FORMATS = {
    "csv": (pd.read_csv, lambda table, path: table.to_csv(path, index=False)),
    "parquet": (pd.read_parquet, pd.DataFrame.to_parquet),
    "jsonl": (
        lambda path: pd.read_json(path, lines=True),
        lambda table, path: table.to_json(path, orient="records", lines=True),
    ),
}
EDITS = {
    "last column": lambda table: table.assign(truth="anger"),
    "middle column": lambda table: table.assign(ok=1)[[*table.columns[:-1], "ok", "detector"]],
    "corrected label": lambda table: table.assign(label="disgust"),
    "another tool's": lambda table: table[["source", "label"]],
}
# As version 0.1 wrote them.
MARKDOWN = """### demo: 70 samples

Accuracy, with its 95% interval.

| method | kfold (known faces) |
| --- | ---: |
| hog-svm | 90.0 (80.0 to 95.0) |

- Synthetic data ranks nothing.
"""
LATEX = r"""\begin{table}
\centering
\caption{demo: 70 samples. Accuracy, with its 95\% interval. Synthetic data ranks nothing.}
\begin{tabular}{lr}
\toprule
method & kfold \\
 & known faces \\
\midrule
hog-svm & 90.0 (80.0 to 95.0) \\
\bottomrule
\end{tabular}
\end{table}
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs links and pipes")


def facefold(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).stdout


def predict(*options):
    return facefold("predict", "face.png", "--cropped", *options)


@pytest.fixture(autouse=True)
def _folder(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(scene((0, 90, 100, 100))[50:150, 40:140]).save("face.png")
    Path("labels.csv").write_text("path,label\nface.png,happy\n")


@pytest.mark.parametrize("kind", FORMATS)
def test_predictions_replace_their_own_table_until_it_is_edited(kind):
    read, write = FORMATS[kind]
    for _ in range(2):
        predict("--out", name := f"rows.{kind}")
    own = read(name)
    for edit in EDITS.values():
        write(edit(own), name)
        content = Path(name).read_bytes()
        with pytest.raises(UserError, match="would be replaced"):
            predict("--out", name)
        assert Path(name).read_bytes() == content


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "labels.csv"], "is not as this command wrote it"),
        (["--out", "face.png", "--format", "csv"], "The input face.png"),
        (["--out", "labels.csv/rows.csv"], "is no folder"),
        (["--out", ".", "--format", "csv"], "would be replaced"),
        (["--out", "drawn.png", "--format", "csv"], "one file"),
    ],
)
def test_a_refusal_comes_before_any_output(options, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(UserError, match=message):
        predict("--annotate", "drawn.png", *options)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@posix
def test_a_link_is_followed_and_stays_a_link():
    Path("theirs.csv").symlink_to("labels.csv")
    with pytest.raises(UserError, match="would be replaced"):
        predict("--out", "theirs.csv")
    Path("latest.csv").symlink_to("runs/1")
    for _ in range(2):
        predict("--out", "latest.csv")
    assert Path("latest.csv").is_symlink()
    assert Path("runs/1").read_text() == predict()


@posix
def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    end = os.open("pipe", os.O_RDWR)  # So that neither side waits for the other.
    predict("--out", "pipe")
    assert Path("pipe").is_fifo()
    assert os.read(end, 9999).decode() == predict()
    os.close(end)


@pytest.mark.parametrize("options", [["--out", "labels.csv"], ["--out", "face.png"], []])
def test_an_audit_refuses_before_it_reads_the_data(options):
    Path("absent-audit.html").write_text("<!doctype html><p>My notes")
    with pytest.raises(UserError, match="would be replaced"):
        facefold("audit", "absent", *options)


@pytest.mark.parametrize("table", [MARKDOWN, LATEX, f"{LATEX}\n{LATEX}"])
def test_a_released_table_is_recognised_but_not_a_paper_that_holds_it(table):
    texts = {table: True, f"We found:\n{table}": False, f"{table}\nSo it is.\n": False}
    for text, is_own in texts.items():
        Path("table").write_text(text)
        assert is_report(Path("table"), "") == is_own


@pytest.mark.parametrize("name", ["model.onnx", "bundle.json", "notes.txt"])
def test_a_bundle_replaces_a_bundle_but_no_file_of_the_users(name):
    bundle = load_bundle(SHIPPED)
    for _ in range(2):
        bundle.save(Path("bundle"), "card")
    Path("bundle", name).write_text("{}")
    with pytest.raises(UserError, match="holds other files"):
        check_target(Path("bundle"))


@pytest.mark.parametrize("is_released", [False, True])
def test_a_bundle_does_not_replace_a_card_that_was_edited(is_released):
    bundle, card, description = load_bundle(SHIPPED), Path("a/card.md"), Path("a/bundle.json")
    bundle.save(Path("a"), "Our\ncard\n")
    if is_released:
        values = json.loads(description.read_text())
        del values["card_sha256"]
        description.write_text(json.dumps(values))
    card.write_bytes(b"Our\r\ncard\r\n")  # As git checks it out on Windows.
    check_target(Path("a"))
    os.utime(description, (0, 0))
    card.write_text("My card")
    with pytest.raises(UserError, match=r"card\.md was edited"):
        bundle.save(Path("a"), "Our card")
    assert card.read_text() == "My card"
    card.rename("mine.md")
    bundle.save(Path("a"), "Our card")


@pytest.mark.parametrize("option", ["--out", "--against", "--predictions"])
def test_a_second_value_does_not_replace_the_first(option):
    error = CliRunner().invoke(app, ["audit", "faces", option, "a", option, "b"]).exception
    assert isinstance(error, UserError)
    assert f"{option} takes one value" in str(error)

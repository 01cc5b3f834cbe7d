"""The other pages' examples, in one process, with drawn faces under the names that they use."""

import doctest
import re
import shutil
from glob import glob
from itertools import chain

import av
import numpy as np
import onnx
import pandas as pd
import pytest
from docs.pages import PAGES, ROOT, TUTORIALS, blocks, commands, prose
from PIL import Image
from typer.testing import CliRunner

import facefold
from facefold.cli import app
from facefold.datasets.demo import generate

GUIDES = [
    page
    for page in PAGES
    if page.name not in chain(*TUTORIALS)
    and any(block.runs and block.language in ("sh", "python", "pycon") for block in blocks(page))
]


@pytest.fixture(scope="module")
def _files(tmp_path_factory, scene):
    folder = tmp_path_factory.mktemp("reader")
    generate(folder / "faces", people=8)
    for seed, name in enumerate(("jaffe", "kdef", "london"), 1):
        generate(folder / name, people=3, takes=1, size=48, seed=seed)
    generate(folder / "ravdess", people=3, takes=4, size=48)

    table = pd.read_csv(folder / "faces/labels.csv")
    table[["path"]].assign(predicted="happy").to_csv(folder / "theirs.csv", index=False)
    (folder / "frames").mkdir()
    unnamed = table[["label"]].assign(path="../faces/" + table["path"])
    unnamed.to_csv(folder / "frames/labels.csv", index=False)

    photo = scene((0, 200, 100, 120))
    Image.fromarray(photo).save(folder / "photo.jpg")
    with av.open(folder / "talk.mp4", "w") as video:
        stream = video.add_stream("libx264", rate=10, width=400, height=200)
        for _ in range(5):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(photo, format="rgb24")))
        video.mux(stream.encode())

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        theirs (float[N, 1, 48, 48] faces) => (float[N, 5] logits) {
            pixels = Flatten(faces)
            logits = MatMul(pixels, weights)
        }
    """)
    weights = np.random.default_rng(0).normal(0, 0.01, (48 * 48, 5)).astype("f4")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(model, folder / "theirs.onnx")

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("FACEFOLD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setattr("facefold.evaluation.local.cpu_count", lambda: 1)  # Spares imports.
        facefold.evaluate("faces", "hog-svm", ["kfold", "loso"])
        yield folder


@pytest.fixture(autouse=True)
def _own_folder(_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(_files, tmp_path / "reader"))


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_the_examples_run(page):
    names = {"__name__": "example"}  # A page's Python goes on from block to block.
    for block in blocks(page):
        if not block.runs:
            continue
        if block.language == "sh":
            for words in commands(block.code):
                _run_command(words, block.where)
        elif block.language == "python":
            exec(compile(block.code, block.where, "exec"), names)
        elif block.language == "pycon":
            parser = doctest.DocTestParser()
            test = parser.get_doctest(block.code, {"facefold": facefold}, block.where, None, 0)
            assert doctest.DocTestRunner().run(test).failed == 0, block.where


def _run_command(words, where):
    assert words[0] == "facefold", f"{where} runs another program; mark it as not run."
    arguments = [each for word in words[1:] for each in sorted(glob(word)) or [word]]  # noqa: PTH207
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{where}\n{result.output}"


def test_the_tables_of_keys_are_complete():
    (record,) = facefold.evaluate("faces", "hog-svm", "loso")
    columns = facefold.results([record]).columns
    plain_columns = {re.sub(r"_(low|high|sd)$", "", name) for name in columns if "." not in name}
    assert record.metrics.keys() - _names("records.md") == set()
    assert plain_columns - {"interval"} - _names("records.md") == set()
    assert facefold.audit("faces").findings.keys() - _names("audit.md") == set()


def _names(page):
    return set(re.findall(r"`(\w+)[`.]", prose(ROOT / "docs" / page)))

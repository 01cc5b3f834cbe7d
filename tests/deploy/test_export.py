import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
from safetensors.torch import save_file

from facefold import Predictor, UserError, evaluate
from facefold.datasets.demo import generate
from facefold.deploy.card import model_card
from facefold.deploy.export import export
from facefold.inference.bundle import load_bundle
from facefold.media import read_image
from facefold.progress import SILENT
from facefold.tracking.registry import register

QUICK = {"input.size": 32, "input.probes": 0, "training.epochs": 3, "training.batch": 8}
SMALL = {**QUICK, "model.args.widths": [4, 8]}
OWN = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, channels, classes):
        super().__init__(nn.Flatten(), nn.Linear(channels * 32**2, classes))
"""


def with_split(folder, **options):
    """With an official split, the exported model is the one whose answers the record holds."""
    generate(folder, people=4, takes=1, **options)
    table = pd.read_csv(folder / "labels.csv")
    split = table["subject"].map({"P01": "test", "P02": "validation"}).fillna("train")
    table.assign(split=split).to_csv(folder / "labels.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def portraits(tmp_path_factory):
    return with_split(tmp_path_factory.mktemp("data") / "portraits", size=64, margin=0.4)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return with_split(tmp_path_factory.mktemp("data") / "clips", size=48, frames=9)


def exported(record, folder, **settings):
    return export(record.folder.parent, folder / "bundle", track=False, **settings)


def recorded(record, data):
    """Each tested file that shows a face, with its probabilities by label."""
    answers = record.answers[record.answers["predicted"] != ""]
    assert len(answers) >= 5
    sources = record.table("samples")["source"][answers["row"]]
    shares = answers.filter(regex=r"^p\.").rename(columns=lambda name: name[2:])
    return zip([data / source for source in sources], shares.to_dict("records"), strict=True)


def tolerance(record):
    return 0.03 if "bfloat16" in record.run["device"] else 1e-3


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("hog-svm", {"input.size": 48, "input.probes": 0}),
        ("convnet", {**SMALL, "model.members": 2, "training.views": 4}),
        ("convnet", {**QUICK, "model.class": "my_net:Net", "model.args": {}}),
    ],
)
def test_a_bundle_answers_as_training_did_from_the_same_photo(
    method, changes, portraits, desk, tmp_path
):
    (desk / "my_net.py").write_text(OWN)
    options = {"preparation": {"detector": "viola-jones"}, "set": changes, "threads": 1}
    (record,) = evaluate(portraits, method, "holdout", **options)
    predictor = Predictor(exported(record, tmp_path))
    assert predictor.detector.name == "viola-jones"
    for path, expected in recorded(record, portraits):
        assert predictor(path)[0].probabilities == pytest.approx(expected, abs=tolerance(record))


@pytest.mark.parametrize("method", ["swift-svm", "inception-lstm"])
def test_a_window_over_a_whole_clip_answers_as_training_did(method, clips, desk, tmp_path):
    changes = {"input.probes": 0, "input.frames": 3}
    if method == "inception-lstm":
        save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "model.safetensors")
        changes |= {**QUICK, "model.name": "test_resnet", "model.weights": str(tmp_path)}
    options = {"preparation": {"frames": 5}, "set": changes, "threads": 1, "cropped": True}
    (record,) = evaluate(clips, method, "holdout", **options)
    predictor = Predictor(exported(record, tmp_path), cropped=True, smoothing=0)
    for path, expected in recorded(record, clips):
        first, *_, last = (moment.faces[0].probabilities for moment in predictor.frames(path))
        assert last == pytest.approx(expected, abs=5 * tolerance(record))
        assert first != last


def test_a_final_model_learns_from_everyone_and_loads_from_mlflow(drawn, desk, tmp_path):
    import mlflow

    data = shutil.copytree(drawn, tmp_path / "drawn")
    (record,) = evaluate(data, "lbp-svm", "subject-kfold", cropped=True)
    bundle = exported(record, tmp_path, name="final", balance=1)
    assert json.loads((bundle / "bundle.json").read_text())["origin"]["samples"] == 35
    card = (bundle / "card.md").read_text()
    assert f"| new faces | 35 | {record.metrics['accuracy']:.1%}" in card
    assert "synthetic" in card
    assert "EU AI Act" in card
    assert "research only" not in card
    record.run["dataset"].update(restricted=True, synthetic=False)
    restricted = model_card(load_bundle(bundle).description, [record], None)
    assert "for non-commercial research only" in restricted
    assert "builds on weights" not in card
    record.run["recipe"]["input"]["descriptor"] = "resnet18"
    assert "builds on weights" in model_card(load_bundle(bundle).description, [record], None)
    assert b"site-packages" not in (bundle / "model.onnx").read_bytes()

    assert register(bundle, desk, SILENT) == register(bundle, desk, SILENT) == "models:/final/1"
    mlflow.set_tracking_uri(f"sqlite:///{desk / 'mlflow.db'}")
    try:
        model = mlflow.pyfunc.load_model("models:/final/1")
    finally:
        mlflow.set_tracking_uri(None)
    assert not list(desk.glob("mlartifacts/**/*.pkl"))
    photos = sorted(map(str, data.glob("P01/*.png")))
    table = model.predict(photos, params={"cropped": True})
    direct = [list(Predictor(bundle, cropped=True)(p)[0].probabilities.values()) for p in photos]
    np.testing.assert_allclose(table.loc[:, "anger":"neutral"], direct, atol=1e-6)

    assert len(model.predict(read_image(Path(photos[0])), params={"cropped": True})) == 1

    shutil.copyfile(photos[0], photos[1])
    with pytest.raises(UserError, match="changed after it was evaluated"):
        exported(record, tmp_path)


def test_an_export_never_replaces_other_files(drawn, desk, tmp_path):
    (record,) = evaluate(drawn, "lbp-svm", "subject-kfold", cropped=True)
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle" / "model.onnx").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        exported(record, tmp_path)
    assert (tmp_path / "bundle" / "model.onnx").read_text() == "mine"

import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from facefold import Predictor, UserError, evaluate, verify
from facefold.cli import app
from facefold.inference.bundle import SHIPPED, fingerprints, load_bundle
from facefold.report.page import report_page


@pytest.fixture
def data(drawn, tmp_path):
    return shutil.copytree(drawn, tmp_path / "drawn")


def relabel(data, changes):
    table = pd.read_csv(data / "labels.csv")
    table.replace({"label": changes}).to_csv(data / "labels.csv", index=False)


def test_a_bundle_is_scored_on_what_it_predicts_with_every_view(data, desk, tmp_path):
    relabel(data, {"fear": "calm"})
    (record,) = evaluate(data, model="everyday", cropped=True, out=tmp_path / "out")
    predictor, samples = Predictor(cropped=True), record.table("samples")
    assert "calm" not in set(samples["label"])
    for answer in record.answers.to_dict("records"):
        (face,) = predictor(data / samples["source"][answer["row"]])
        assert answer["predicted"] == face.label
        assert answer["p.fear"] == pytest.approx(face.probabilities["fear"], abs=1e-5)

    metrics = record.metrics
    assert metrics["leak_free"]["leaked"] is None
    assert all(metrics[view] for view in ("stress", "identity", "calibration", "people"))
    assert record.run["saliency"]
    assert "cannot be checked" in report_page([record])
    verdict = verify(tmp_path / "out")
    assert (verdict.mismatches, verdict.unchecked) == ([], [])


def test_samples_that_a_bundle_learned_from_are_leaks(data, desk, tmp_path):
    (record,) = evaluate(data, model="everyday", cropped=True)
    load_bundle(SHIPPED).save(
        tmp_path / "b", "", fingerprints(record.table("samples")["digest"][:7])
    )
    (record,) = evaluate(data, model=tmp_path / "b", cropped=True)
    assert (record.metrics["leak_free"]["leaked"], record.metrics["leak_free"]["n"]) == (7, 28)


def test_a_claim_is_held_against_the_interval(data, desk):
    def score(claim, *more):
        arguments = ["evaluate", str(data), "--cropped", "--model", "everyday", "--claim", claim]
        return CliRunner().invoke(app, [*arguments, *more], catch_exceptions=False).stdout

    (result,) = json.loads(score("1", "--json"))
    assert result["claim_is"] == "above"
    assert "lies within the 95% interval" in score(str(result["accuracy"]))


def test_what_cannot_be_scored_is_explained(data, desk):
    with pytest.raises(UserError, match="takes no method"):
        evaluate(data, "hog-svm", model="everyday")
    with pytest.raises(UserError, match="official validation split"):
        evaluate(data, model="everyday", cropped=True, validation_only=True)
    relabel(data, {label: f"class {n}" for n, label in enumerate(load_bundle(SHIPPED).labels)})
    with pytest.raises(UserError, match="two labels in common"):
        evaluate(data, model="everyday", cropped=True)

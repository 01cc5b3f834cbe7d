import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve

from facefold.analysis.metrics import calibration, classification

PAIRS = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([*"abcd", ""])), min_size=1)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(PAIRS)
def test_scores_equal_scikit_learns(pairs):
    truth, predicted = (list(column) for column in zip(*pairs, strict=True))
    ours = classification(pd.Series(truth), pd.Series(predicted))
    options = {"labels": sorted({*truth, *predicted} - {""}), "zero_division": 0}
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    for average in ("macro", "weighted"):
        expected = metrics.f1_score(truth, predicted, average=average, **options)
        assert ours[f"{average}_f1"] == pytest.approx(expected)
    table = metrics.precision_recall_fscore_support(truth, predicted, **options)
    np.testing.assert_allclose(
        [list(row.values()) for row in ours["classes"].values()], np.transpose(table)
    )
    recalls = table[1][table[3] > 0]
    assert ours["mean_class_accuracy"] == pytest.approx(recalls.mean())
    assert ours["class_accuracy_deviation"] == pytest.approx(recalls.std())
    assert all(ours["confusion"][a][b] == pairs.count((a, b)) for a, b in pairs)


@pytest.mark.parametrize("seed", range(5))
def test_reliability_bins_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    confidence = rng.beta(3, 1, 50)
    correct = rng.random(50) < confidence
    bins = pd.DataFrame(calibration(confidence, correct)["bins"])
    expected = calibration_curve(correct, confidence, n_bins=10)
    np.testing.assert_allclose([bins["accuracy"], bins["confidence"]], expected)


def test_calibration_error_weighs_each_bin_by_its_count():
    confidence, correct = np.array([1, 1, 1, 0.55]), np.array([True, True, False, True])
    assert calibration(confidence, correct)["ece"] == pytest.approx((3 * 1 / 3 + 0.45) / 4)

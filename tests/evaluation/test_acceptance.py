"""The published scores on real faces. A change that moves one must explain it."""

import pytest

import facefold

pytestmark = pytest.mark.usefixtures("desk")


@pytest.mark.parametrize(
    ("name", "protocol", "method", "right", "count"),
    [
        ("ravdess", "loso", "hog-svm", 810, 1440),
        ("ravdess", "loso", "lbp-svm", 711, 1440),
        ("ravdess", "loso", "swift-svm", 1095, 1440),
        ("london", "subject-kfold", "hog-svm", 185, 204),
        ("london", "subject-kfold", "lbp-svm", 174, 204),
        ("london", "subject-kfold", "swift-svm", 187, 204),
    ],
)
def test_the_accuracy_on_new_faces(real_data, name, protocol, method, right, count):
    data = facefold.load(real_data / name, detector="none" if name == "ravdess" else "viola-jones")
    (record,) = facefold.evaluate(data, method, protocol, set={"input.probes": 0}, track=False)
    assert (record.run["tells"], record.metrics["n"]) == ("new faces", count)
    # Another CPU may round one close call the other way.
    assert record.answers["correct"].sum() == pytest.approx(right, abs=1)

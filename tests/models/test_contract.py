"""What every estimator must do: each built-in method, and each adapter of a user's model."""

import pickle

import numpy as np
import onnxruntime
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch import nn, optim

from facefold.evaluation.method import load_method
from facefold.features.extract import Extractor
from facefold.inference.bundle import SHIPPED, load_bundle
from facefold.models.registry import build_estimator
from facefold.models.subset import Features, Subset
from facefold.settings.defaults import DEFAULTS
from facefold.settings.recipe import Recipe

LABELS = ("anger", "fear", "happiness", "neutral")  # The last is never trained on.
QUICK = {"input.size": 32, "training.epochs": 2}
TINY_TIMM = {"model.name": "test_resnet", "model.pretrained": False}
THIN = {"model.args.widths": [4, 8, 8], "model.args.depths": [1, 0]}


class Plain(nn.Sequential):
    def __init__(self, channels, classes):
        super().__init__(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(16 * channels, classes))


def lightning_module(package):
    class Module(pytest.importorskip(package).LightningModule):
        def __init__(self, channels, classes):
            super().__init__()
            self.network = Plain(channels, classes)

        def forward(self, images):
            return self.network(images)

        def training_step(self, batch, number):
            return nn.functional.cross_entropy(self(batch[0]), batch[1])

        def configure_optimizers(self):
            return optim.Adam(self.parameters(), 0.05)

    return Module


def frozen_head(folder):
    import timm
    from safetensors.torch import save_file

    save_file(timm.create_model("test_resnet").state_dict(), folder / "model.safetensors")
    return {**QUICK, "model.name": "test_resnet", "model.weights": str(folder)}


BUILT_IN = {
    **{name: {"input.size": 32} for name in ("hog-svm", "lbp-svm", "swift-svm")},
    **{name: {**QUICK, "model.args.widths": [4, 8]} for name in ("convnet", "convnet-lstm")},
    **dict.fromkeys(("resnet", "densenet", "finetune"), QUICK | TINY_TIMM),
    **dict.fromkeys(("swift", "best", "everyday"), QUICK | THIN),
    "swift-tuned": QUICK,
    "inception-lstm": frozen_head,
}
ADAPTED = {
    "primal": ("hog-svm", {"input.size": 32, "model.solver": "primal"}),
    "probabilities": (make_pipeline(PCA(5), LogisticRegression()), {"input.descriptor": "hog"}),
    "votes": (SVC(), {"input.size": 16}),
    "margins": (RidgeClassifier, {"input.size": 16}),
    "forest": (RandomForestClassifier(5), {"input.size": 16}),
    "module": (Plain, QUICK),
    "pytorch_lightning": (None, QUICK),
    "lightning.pytorch": (None, QUICK),
}
# Converting a network takes seconds, and tests/deploy converts the other kinds.
CONVERTED = (
    "hog-svm",
    "primal",
    "probabilities",
    "votes",
    "margins",
    "forest",
    "pytorch_lightning",
)


def test_every_recipe_is_covered():
    assert set(BUILT_IN) == {path.stem for path in DEFAULTS.glob("pipelines/*.yaml")}


@pytest.fixture(scope="module")
def faces():
    rng = np.random.default_rng(0)
    targets = np.arange(48) % 3
    stripes = np.sin(np.arange(32) * (1 + targets[:, None])) * 60
    pixels = 128 + stripes[:, None, None, :, None] + rng.normal(0, 20, (48, 1, 32, 32, 1))
    return pixels.clip(0, 255).astype(np.uint8), targets


@pytest.fixture(scope="module", params=[*BUILT_IN, *ADAPTED, "bundle"])
def case(request, faces, tmp_path_factory):
    """An unfitted estimator, a way to fit a copy of it, one fitted copy, and its features."""
    name, (pixels, targets), labels = request.param, faces, LABELS
    if name == "bundle":
        bundle = load_bundle(SHIPPED)
        estimator, labels = build_estimator(Recipe(), bundle), tuple(bundle.labels)
    else:
        method, changes = ADAPTED.get(name) or (name, BUILT_IN[name])
        changes = changes(tmp_path_factory.mktemp("weights")) if callable(changes) else changes
        method = lightning_module(name) if method is None else method
        estimator = load_method(method, changes, clips=False).estimator
    features = Features(Extractor(estimator.recipe.extraction, pixels.shape[1:])(pixels))
    samples = Subset(features, np.arange(48), targets, len(labels), labels=labels)

    def fit(unfitted, heard=None):
        validation = samples.take(np.arange(30, 39)) if unfitted.validates else None
        on_epoch = (heard if heard is not None else []).append
        return unfitted.with_settings({}).fit(samples.take(np.arange(30)), validation, 0, on_epoch)

    heard = []
    fitted = fit(estimator, heard)
    return {"name": name, "estimator": estimator, "fit": fit, "heard": heard, "fitted": fitted} | {
        "samples": samples,
        "test": (features, np.arange(39, 48)),
    }


def test_probabilities_cover_every_class_and_sum_to_one(case):
    probabilities = case["fitted"].predict_proba(*case["test"])
    assert probabilities.shape == (9, case["samples"].classes)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert (probabilities.argmax(1) == case["fitted"].logits(*case["test"]).argmax(1)).all()


def test_a_prediction_does_not_depend_on_the_rows_beside_it(case):
    features, rows = case["test"]
    together = case["fitted"].predict_proba(features, rows)[-1:]
    alone = case["fitted"].predict_proba(Features(features.values[rows[-1:]]), np.arange(1))
    np.testing.assert_allclose(alone, together, atol=0.02)  # bfloat16, on some machines.


def test_a_copy_in_another_process_would_fit_the_same_model(case):
    import cloudpickle

    again = case["fit"](pickle.loads(cloudpickle.dumps(case["estimator"])))
    np.testing.assert_array_equal(again.logits(*case["test"]), case["fitted"].logits(*case["test"]))


def test_it_reports_the_epochs_that_it_promises(case):
    assert [epoch["epoch"] for epoch in case["heard"]] == list(
        range(1, case["estimator"].epochs + 1)
    )
    assert case["fitted"].curve == case["heard"]


def test_it_takes_every_setting_that_acts(case):
    estimator = case["estimator"]
    own = [key for key in estimator.recipe.flat() if key.startswith(("model.", "training."))]
    acting = [key for key in own if estimator.acts(key, clips=True)]
    assert acting
    assert all(map(estimator.takes, acting))


def test_its_optional_abilities_have_the_stated_shapes(case):
    fitted, samples = case["fitted"], case["samples"].take(np.arange(3))
    vectors, heat = fitted.embed(*case["test"]), fitted.saliency(samples)
    assert vectors is None or (vectors.ndim, len(vectors)) == (2, 9)
    assert heat is None or (heat.ndim, len(heat)) == (3, samples.classes)


def test_its_weights_and_its_graph_answer_as_it_does(case, tmp_path):
    from safetensors.numpy import save_file

    fitted, (features, rows) = case["fitted"], case["test"]
    expected = fitted.logits(features, rows)
    assert bool(fitted.weights()) == fitted.validates
    if fitted.validates:
        save_file(fitted.weights(), path := tmp_path / "weights.safetensors")
        loaded = case["estimator"].with_settings({}).load_weights(path, case["samples"])
        np.testing.assert_allclose(loaded.logits(features, rows), expected, atol=0.02)
    if case["name"] in CONVERTED:
        graph = fitted.to_onnx(features.values[:2]).SerializeToString()
        session = onnxruntime.InferenceSession(graph)
        (logits,) = session.run(None, {session.get_inputs()[0].name: features.values[rows]})
        np.testing.assert_allclose(logits, expected, atol=0.02)

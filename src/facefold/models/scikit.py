"""Any scikit-learn classifier or pipeline, on a descriptor."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from facefold.errors import UserError
from facefold.models.estimator import ABSENT, LEAD, Estimator, OnEpoch
from facefold.models.subset import Features, Subset

if TYPE_CHECKING:
    import onnx

LEAST_PROBABILITY = 1e-30


class ScikitEstimator(Estimator):
    """`template` is a classifier, its class, or a function that builds one from `model.args`."""

    takes_vectors = True
    libraries = ("numpy", "scipy", "scikit-learn")

    @classmethod
    def takes(cls, setting: str) -> bool:
        return setting in ("model.class", "model.args", "training.balance")

    def acts(self, setting: str, clips: bool) -> bool:
        return self.takes(setting)

    def check(self) -> None:
        self._sample_weight_name(self._build(0))

    def fit(
        self,
        train: Subset,
        validation: Subset | None,
        seed: int,
        on_epoch: OnEpoch = lambda epoch: None,
        checkpoint: Path | None = None,
    ) -> Self:
        # Rows in the data's order, and classes in that of their names, as scikit-learn has them.
        train = train.take(train.rows.argsort(kind="stable"))
        if self.recipe.training.balance == "oversample":
            train = train.oversampled(seed)
        model = self._build(seed)
        names = np.array(train.labels)
        self._present = np.array(sorted(set(train.targets), key=lambda target: names[target]))
        self._classes = train.classes
        # Some classifiers take only numbers from 0, but weights by class are given by name.
        weighs_by_name = any(
            key.endswith("class_weight") and isinstance(value, dict)
            for key, value in model.get_params().items()
        )
        self._answers = names[self._present] if weighs_by_name else np.arange(len(self._present))
        targets = self._answers[np.searchsorted(names[self._present], names[train.targets])]
        options = {}
        if name := self._sample_weight_name(model):
            options[name] = train.class_weights()[train.targets]
        with self._explaining("be fitted"), _seeded(seed):
            self.model = model.fit(train.features.values[train.rows], targets, **options) or model
        return self

    def logits(self, features: Features, rows: np.ndarray) -> np.ndarray:
        logits = np.full((len(rows), self._classes), ABSENT)
        for place, values in features.chunks(rows, 2**25):
            with self._explaining("predict"):
                logits[place, self._present] = self._scores(values)
        return logits

    @property
    def calibrated(self) -> bool:
        return hasattr(self.model, "predict_proba")

    @property
    def ran(self) -> dict[str, Any]:
        return {"estimator": " ".join(repr(self.model).split())}

    def embed(self, features: Features, rows: np.ndarray) -> np.ndarray:
        return features.values[rows]

    def to_onnx(self, example: np.ndarray) -> "onnx.ModelProto":
        from facefold.models.scikit_onnx import convert

        return convert(self.model, example, self._present, self._classes, self.calibrated)

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError) as error:
            cause = " ".join(str(error).split())
            raise UserError(f"{self.recipe.model.class_} cannot {action}: {cause}") from error

    def _scores(self, values: np.ndarray) -> np.ndarray:
        """(n, classes in training), of which the largest is what `predict` says."""
        predicted = np.searchsorted(self._answers, np.ravel(self.model.predict(values)))
        if self.calibrated:
            scores = np.log(np.clip(self.model.predict_proba(values), LEAST_PROBABILITY, None))
        elif hasattr(self.model, "decision_function"):
            scores = np.array(self.model.decision_function(values), float)
            if scores.ndim == 1:
                scores = np.stack([-scores, scores], 1)
        else:
            scores = np.eye(len(self._answers))[predicted]
        if scores.shape != (len(values), len(self._answers)):
            raise UserError(
                f"{self.recipe.model.class_} must give one score a class, but gave {scores.shape}."
            )
        overruled = np.flatnonzero(scores.argmax(1) != predicted)
        scores[overruled, predicted[overruled]] = scores[overruled].max(1) + LEAD
        return scores

    def _build(self, seed: int) -> Any:
        from sklearn.base import clone

        name, args = self.recipe.model.class_, dict(self.recipe.model.args)
        try:
            if inspect.isclass(self.template) or inspect.isfunction(self.template):
                own = {key: args.pop(key) for key in list(args) if "__" not in key}
                model = self.template(**own)
            else:
                model = self.template
            if not all(hasattr(model, method) for method in ("fit", "predict", "get_params")):
                raise TypeError("it is no classifier with fit, predict and get_params")
            model = clone(model).set_params(**args)
        except (TypeError, ValueError) as error:
            raise UserError(f"{name} cannot be built with model.args: {error}") from None
        if hasattr(model, "__sklearn_tags__"):
            kind = model.__sklearn_tags__().estimator_type
            if kind not in (None, "classifier"):
                raise UserError(f"{name} is a {kind}; give a classifier.")
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, seed))

    def _sample_weight_name(self, model: Any) -> str | None:
        """The argument of `fit` that carries `training.balance: weights`."""
        from sklearn.utils.validation import has_fit_parameter

        if self.recipe.training.balance != "weights":
            return None
        prefix = ""
        while hasattr(model, "steps"):
            step, model = model.steps[-1]
            prefix += f"{step}__"
        if not has_fit_parameter(model, "sample_weight"):
            raise UserError(
                f"{type(model).__name__} takes no sample weights; use training.balance: oversample."
            )
        return f"{prefix}sample_weight"


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """What has no `random_state` among the parameters, as a search's `cv`, draws from NumPy's."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002

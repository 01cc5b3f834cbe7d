"""Networks that facefold trains: its own, timm's, a frozen backbone's head, or a user's module."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from facefold.models.estimator import Epoch, Estimator, OnEpoch
from facefold.models.own import load_class
from facefold.models.subset import Features, Subset

if TYPE_CHECKING:
    import onnx

    from facefold.models.neural.fitted import FittedNetwork


class NetworkEstimator(Estimator):
    """`template` is None, a class of `nn.Module`, or an instance, which each fit copies."""

    validates = True
    libraries: tuple[str, ...] = ("torch", "pytorch-lightning", "timm")
    trains_itself: ClassVar[bool] = False
    fitted: "FittedNetwork"

    @classmethod
    def takes(cls, setting: str) -> bool:
        return setting.startswith(("model.", "training.")) and setting not in (
            "model.C",
            "model.solver",
        )

    def acts(self, setting: str, clips: bool) -> bool:
        return self.takes(setting) and self._conditions(clips).get(setting_of(setting), True)

    def _conditions(self, clips: bool) -> dict[str, bool]:
        """The settings that act only in some recipes, and whether each does in this one."""
        model, training = self.recipe.model, self.recipe.training
        own = model.class_ is not None
        is_instance = hasattr(self.template, "forward") and not isinstance(self.template, type)
        recurrent = model.temporal in ("lstm", "bilstm")
        has_head = not own or model.temporal not in ("mean", "own")
        sees_images = not model.frozen
        is_inception = model.name.startswith("inception_v3") and not own
        uses_cross_entropy = not training.loss or (
            is_inception and sees_images and training.auxiliary > 0
        )
        averages_frames = clips and model.temporal in ("mean", "moments")
        takes_fewer_frames = (training.frames or 0) < self.recipe.input.frames
        starts_smaller = (training.start_size or 0) < self.recipe.input.size
        return {
            "model.name": not own,
            "model.class": own,
            "model.args": sees_images and not is_instance,
            "model.pretrained": not own,
            "model.weights": not own,
            "model.frozen": not own,
            "model.grid": sees_images and has_head,
            "model.hidden": recurrent or (own and has_head),
            "model.dropout": has_head,
            "training.frames": sees_images and averages_frames and takes_fewer_frames,
            "training.auxiliary": sees_images and is_inception,
            "training.momentum": training.optimiser == "sgd",
            "training.backbone_factor": sees_images,
            "training.layer_decay": sees_images,
            "training.freeze": sees_images,
            "training.label_smoothing": uses_cross_entropy,
            "training.loss_args": training.loss is not None,
            "training.columns": training.loss is not None or self.trains_itself,
            "training.teacher_share": bool(training.teacher),
            "training.teacher_temperature": bool(training.teacher),
            "training.augment": sees_images,
            "training.augmentation": sees_images,
            "training.augmentation_args": sees_images and training.augmentation is not None,
            "training.flip_consistency": sees_images,
            "training.flip_share": sees_images and training.flip_consistency > 0,
            "training.start_size": sees_images and starts_smaller and not own,
            "training.views": sees_images,
        }

    def check(self) -> None:
        training = self.recipe.training
        for reference in (training.loss, training.augmentation):
            if reference:
                load_class(reference)

    @property
    def epochs(self) -> int:
        return self.recipe.training.epochs

    @property
    def devices(self) -> int:
        return self.recipe.training.devices

    def device(self) -> str:
        from facefold.networks.hardware import best_device, describe

        return describe(best_device())

    def limit_threads(self, count: int) -> AbstractContextManager[None]:
        from facefold.networks.hardware import torch_threads

        return torch_threads(count, starts_processes=self.devices > 1)

    def fit(
        self,
        train: Subset,
        validation: Subset | None,
        seed: int,
        on_epoch: OnEpoch = lambda epoch: None,
        checkpoint: Path | None = None,
    ) -> Self:
        from facefold.networks.process import process_kept

        assert validation is not None
        with process_kept():  # Even importing Lightning changes the environment.
            from facefold.models.neural.training import fit_network

            self.fitted = fit_network(
                self.recipe,
                train,
                validation,
                seed,
                on_epoch,
                checkpoint,
                self.template,
                self.trains_itself,
            )
        return self

    def logits(self, features: Features, rows: np.ndarray) -> np.ndarray:
        return self.fitted.scores(features, rows)

    @property
    def curve(self) -> list[Epoch]:
        return self.fitted.curve

    @property
    def ran(self) -> dict[str, Any]:
        return self.fitted.ran

    def embed(self, features: Features, rows: np.ndarray) -> np.ndarray | None:
        return self.fitted.embed(features, rows)

    def saliency(self, samples: Subset) -> np.ndarray | None:
        return self.fitted.saliency(samples)

    def weights(self) -> dict[str, np.ndarray] | None:
        return self.fitted.weights()

    def load_weights(self, path: Path, train: Subset) -> Self:
        from facefold.models.neural.fitted import load_network

        shape = train.features.values.shape[1:]
        self.fitted = load_network(self.recipe, shape, train.classes, path, self.template)
        return self

    def to_onnx(self, example: np.ndarray) -> "onnx.ModelProto":
        return self.fitted.to_onnx(example)


def setting_of(setting: str) -> str:
    """`training.augment` for `training.augment.zoom`."""
    return ".".join(setting.split(".")[:2])

"""The evaluate stage: one recipe on one data set, giving a record for each protocol."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.analysis.leaks import what_it_tells
from facefold.analysis.summary import summarise
from facefold.errors import UserError
from facefold.evaluation import resuming
from facefold.evaluation.material import Material
from facefold.evaluation.materials import Prepared, load_material
from facefold.evaluation.provenance import environment, recipe_files
from facefold.evaluation.results import Results, run_folds
from facefold.evaluation.runner import OnEpoch, threads_for
from facefold.files import value_digest
from facefold.progress import Progress
from facefold.protocols.registry import Fold, make_folds, without_test
from facefold.records.record import Record, Tables, run_keys, write_record
from facefold.settings.params import Study
from facefold.settings.recipe import FER_LAYOUTS, Recipe
from facefold.sources import code_digest

# Given the head of a run as it starts; hears its epochs, and its failure if it fails.
Watch = Callable[[dict[str, Any]], AbstractContextManager[OnEpoch]]

_CONFUSED_PAIRS, _EXAMPLES = 4, 6


@dataclass(frozen=True)
class Experiment:
    name: str
    method: str
    label: str  # The method, told apart from its variants.
    recipe: Recipe
    study: Study
    train: Prepared
    test: Prepared | None = None
    validation_only: bool = False

    def run(
        self,
        target: Path,
        work: Path,
        workers: int | None,
        watch: Watch,
        progress: Progress,
        discard: Callable[[list[Path]], None] = resuming.discard,
    ) -> list[Record]:
        code = self._code()
        material, twins = load_material(
            self.train, self.test, self.recipe.classes, value_digest(code), progress
        )
        # Every protocol is checked before any is trained.
        plans = {name: self._folds(name, material.manifest) for name in self.study.protocols}
        records, finished = [], []
        for protocol, folds in plans.items():
            head = self._head(protocol, folds, material, code)
            started = time.perf_counter()
            with watch(head) as on_epoch:
                results = self._results(material, folds, head, work, workers, progress, on_epoch)
                head["seconds"] = time.perf_counter() - started
                records.append(self._record(target / protocol, head, material, twins, results))
            finished.append(results)
        discard([job.folder for results in finished for job in results.jobs])
        return records

    def _code(self) -> dict[str, Any]:
        return {"facefold": code_digest(__name__), **recipe_files(self.recipe)}

    def _stated_recipe(self) -> dict[str, Any]:
        return self.recipe.model_dump()

    def _results(
        self,
        material: Material,
        folds: list[Fold],
        head: dict[str, Any],
        work: Path,
        workers: int | None,
        progress: Progress,
        on_epoch: OnEpoch,
    ) -> Results:
        return run_folds(
            material,
            self.recipe,
            folds,
            self.study.seeds,
            work,
            threads=head["threads"],
            workers=workers,
            task=f"{self.label}, {head['protocol']}",
            progress=progress,
            on_epoch=on_epoch,
        )

    def _folds(self, protocol: str, manifest: pd.DataFrame) -> list[Fold]:
        if (protocol == "cross-dataset") != (self.test is not None):
            raise UserError(
                "cross-dataset needs a second set in --test; no other protocol takes one."
            )
        if self.test and self.validation_only:
            raise UserError("--validation-only reads no test set; drop it, or drop --test.")
        tested = (self.test or self.train).faces
        official = protocol == "holdout" and "split" in tested.manifest
        if (
            self.recipe.input.descriptor == "swift"
            and tested.info["layout"] in FER_LAYOUTS
            and not official
        ):
            raise UserError(
                "The swift descriptor was trained on FER-2013's training pictures, which "
                f"{protocol} would test it on; use holdout with the official split."
            )
        folds = make_folds(protocol, manifest, self.study.folds)
        return [without_test(fold) for fold in folds] if self.validation_only else folds

    def _head(
        self, protocol: str, folds: list[Fold], material: Material, code: dict[str, Any]
    ) -> dict[str, Any]:
        study = self.study
        head = {
            "experiment": self.name,
            "method": self.method,
            "label": self.label,
            "recipe": self._stated_recipe(),
            "made": "trained",
            "settings": {},
            "reasons": [],
            "more_datasets": [],
            "command": None,
            "git_dirty": None,
            "seeds": study.seeds,
            "folds": study.folds,
            "scored": "validation" if self.validation_only else "test",
            "protocol": protocol,
            "protocols": study.protocols,
            "tells": what_it_tells(protocol, material.manifest, folds),
            "dataset": self.train.describe(),
            "test_dataset": self.test.describe() if self.test else None,
            "material_digest": material.digest,
            "threads": study.threads or threads_for(len(folds) * len(study.seeds)),
            "code": code,
            **environment(),
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        return {**run_keys(head, material.manifest, folds), **head}

    def _record(
        self,
        folder: Path,
        head: dict[str, Any],
        material: Material,
        twins: pd.DataFrame,
        results: Results,
    ) -> Record:
        sets = {"dataset": self.train, **({"test_dataset": self.test} if self.test else {})}
        sources = pd.concat([data.faces.sources.assign(set=key) for key, data in sets.items()])
        frames = {**results.tables, "twins": twins, "sources": sources}
        tables, tested = Tables(frames), self.test or self.train
        mistakes = _mistakes(tables.answers)
        faces = self.train.faces
        usable = np.flatnonzero(faces.manifest["status"] == "ok")
        pictures = {
            "mistakes": tested.faces.thumbnails(material.places[mistakes["row"].to_numpy()]),
            "suspects": tested.audit.suspects,
            "mean_face": faces.thumbnails(usable[:: max(1, len(usable) // 256)])
            .mean(0)
            .astype("u1"),
            **{f"saliency.{n}": heat for n, heat in enumerate(results.saliency.values())},
        }
        run = {
            **head,
            "device": results.fits[0]["device"],
            "metrics": summarise(tables),
            "fits": results.fits,
            "audit": tested.audit.findings,
            "mistakes": mistakes[["id", "label", "predicted"]].to_dict("records"),
            "saliency": list(results.saliency),
        }
        weights = [job.weights for job in results.jobs if job.keep_weights]
        return write_record(folder, run, frames, pictures, weights)


def _mistakes(answers: pd.DataFrame) -> pd.DataFrame:
    """A few random examples of each of the commonest confusions."""
    wrong = answers[~answers["correct"] & (answers["predicted"] != "")]
    pairs = wrong.groupby(["label", "predicted"]).size().nlargest(_CONFUSED_PAIRS)
    wrong = wrong.drop_duplicates(["id", "predicted"]).sample(frac=1, random_state=0)
    examples = wrong.groupby(["label", "predicted"]).head(_EXAMPLES)
    return pairs.index.to_frame(index=False).merge(examples)

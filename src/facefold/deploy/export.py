"""An experiment's final model as a bundle."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from facefold.auditing.checks import check_files
from facefold.datasets.opening import open_raw
from facefold.deploy.card import model_card
from facefold.errors import UserError, suggest
from facefold.evaluation import cached as cache
from facefold.evaluation import resuming
from facefold.evaluation.job import Job
from facefold.evaluation.material import Material
from facefold.evaluation.materials import Prepared, features_folder, in_workspace, load_material
from facefold.evaluation.provenance import recipe_files
from facefold.evaluation.runner import threads_for
from facefold.evaluation.tuning import Fit
from facefold.features.extract import Extractor
from facefold.files import value_digest
from facefold.inference.bundle import BUNDLES, Bundle, Crops, Description, check_target
from facefold.media import MediaError
from facefold.models.neural.fitted import load_network
from facefold.models.onnx_export import to_onnx
from facefold.progress import Progress
from facefold.protocols.registry import AS_IS, Fold, make_folds
from facefold.records.record import Record, record_folders
from facefold.settings.params import Experiment, Export, load_params
from facefold.settings.paths import RESULTS, is_workspace
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import FER_LAYOUTS, Recipe
from facefold.sources import code_digest

_CHECKED = 16  # Samples on which bundle and model must agree,
_TOLERANCE = 0.05  # in probability. The model may have run in bfloat16.


def export(
    experiment: str, choices: Mapping[str, Any], out: Path | None, progress: Progress
) -> Path:
    """`experiment` is a name in `params.yaml`, or a folder of records from `evaluate`.

    `choices` takes the keys of an entry of `exports`.
    """
    params = load_params(Path()) if is_workspace(Path()) else None
    known = params.every_experiment if params else {}
    records = _records(experiment, known)
    run = records[0].run
    scheduled = params.exports.get(experiment) if params else None
    settings = Export.parse({**(scheduled or Export()).model_dump(), **choices}, "")
    if scheduled and scheduled != settings and not out:
        raise UserError(
            f"DVC keeps {BUNDLES / experiment}; edit exports in params.yaml, or give --out."
        )
    out = out or BUNDLES / run["experiment"]
    check_target(out)
    recipe = Recipe.parse(run["recipe"], records[0].folder)
    data = _data(run, recipe, known.get(experiment), progress)
    code = value_digest([code_digest("facefold.evaluation.experiment"), recipe_files(recipe)])
    material, _ = load_material(data, None, recipe.classes, code, progress)

    official = "split" in material.manifest and run["test_dataset"] is None
    audited = next((r for r in records if official and r.run["protocol"] == "holdout"), None)
    fold = audited.folds[0] if audited else _final_fold(material, official)
    threads = audited.run["threads"] if audited else threads_for(1)
    work = cache.cache_folder()
    job = material.job(
        recipe, fold, run["seeds"][0], threads, work, embed=False, keep_weights=False
    )
    fit = _fit(job, audited, progress)

    extractor = Extractor(recipe.extraction, data.faces.faces.shape[1:])
    rows = np.resize(job.development.rows[::-1], _CHECKED)
    faces = data.faces.faces[rows]
    expected = softmax(fit.model.scores(job.development.features, rows) / fit.temperature, 1)
    model = to_onnx(fit.model, extractor.network, extractor.preprocessing(faces[:2]))
    description = Description(
        settings.name or run["experiment"],
        job.classes,
        _crops(data),
        extractor.preprocessing,
        fit.temperature,
        origin=_origin(run, records, job, fit),
    )
    if (gap := abs(Bundle(description, model).probabilities(faces) - expected).max()) > _TOLERANCE:
        raise UserError(f"The network's probabilities differ by {gap:.2f} once it is in ONNX.")

    if settings.balance:
        description = replace(description, offsets=_offsets(job, settings.balance))
    learned = material.manifest["digest"].iloc[fold.learned]
    card = model_card(description, records, audited is not None)
    Bundle(description, model).save(out, card, learned)
    resuming.discard([job.folder])
    return out


def _records(experiment: str, known: Mapping[str, Experiment]) -> list[Record]:
    folder = RESULTS / experiment if experiment in known else Path(experiment)
    records = [Record(path) for path in record_folders(folder)]
    if not records and experiment in known:
        raise UserError(f"{experiment} has no results yet; run `dvc repro` first.")
    if not records:
        cure = suggest(experiment, known) if known else "give a folder that `evaluate` wrote."
        raise UserError(f"'{experiment}' is neither an experiment nor a folder of records; {cure}")
    if len({record.run["experiment_key"] for record in records}) > 1:
        raise UserError(f"{folder} holds several experiments; name the folder of one.")
    if records[0].run["protocol"] == AS_IS:
        raise UserError(f"{folder} holds the scores of a finished model, which needs no export.")
    return records


def _data(
    run: dict[str, Any], recipe: Recipe, entry: Experiment | None, progress: Progress
) -> Prepared:
    stated = run["dataset"]
    if entry:
        data = in_workspace(entry.dataset, features_folder(entry, recipe.extraction))
        if not (data.features.exists() and data.faces.folder.exists()):
            raise UserError(
                f"The inputs of {run['experiment']} are missing; run `dvc pull` or `dvc repro`."
            )
    else:
        path = Path(stated["archive"]["file"] if stated["archive"] else stated["path"])
        opened = open_raw(path, Preparation.parse(stated["preparation"], path))
        data = cache.prepared(opened, recipe.extraction, progress)
    files = recipe_files(recipe)
    same_files = all(run["code"][key] == digest for key, digest in files.items())
    if data.faces.info["faces_digest"] != stated["faces_digest"] or not same_files:
        raise UserError(
            f"The data, weights or network of {run['experiment']} changed after it was evaluated; "
            "run it again, so that the card describes the model."
        )
    return data


def _final_fold(material: Material, official: bool) -> Fold:
    """An official test set stays unseen. Any other set is all used, as before a test on another."""
    if official:
        return make_folds("holdout", material.manifest)[0]
    return make_folds("cross-dataset", material.manifest.assign(split="train"))[0]


def _fit(job: Job, audited: Record | None, progress: Progress) -> Fit:
    """The very network that was scored, where its record kept the weights."""
    if audited and job.weights.name in audited.run["files"]:
        if faults := list(check_files(audited)):
            raise UserError(f"{audited.folder}: {faults[0]}")
        stored = audited.run["fits"][0]
        shape = job.development.features.values.shape[1:]
        weights = audited.folder / job.weights.name
        network = load_network(
            job.recipe.changed(stored["chosen"]), shape, len(job.classes), weights
        )
        return Fit(network, stored["temperature"], stored["chosen"], [])
    progress.notice(f"Fitting the final model on {len(job.development):,} samples.")
    with job.own_threads():
        return job.fit()


def _offsets(job: Job, balance: float) -> list[float]:
    """A class that training lacked is not rare but unknown, and gains nothing."""
    train = job.development.take(np.arange(job.training_count))
    learned = np.isin(np.arange(train.classes), train.targets)
    return (balance * np.log(train.class_weights()) * learned).tolist()


def _crops(data: Prepared) -> Crops:
    info, (_, frames, size, *_) = data.faces.info, data.faces.faces.shape
    preparation = Preparation.parse(info["preparation"], data.name)
    defines_the_crop = info["layout"] in FER_LAYOUTS and preparation.detector == "none"
    crops = Crops(size, preparation.align, None if defines_the_crop else preparation.detector)
    if frames == 1:
        return crops
    dataset = open_raw(Path(data.path), preparation)
    lengths = []
    for row in range(0, len(dataset.manifest), max(1, len(dataset.manifest) // 16)):
        with suppress(MediaError):
            first, last = dataset.frames(row, 2)
            lengths.append(last.time - first.time)
    return replace(crops, frames=frames, seconds=float(np.median(lengths or [0])))


def _origin(run: dict[str, Any], records: list[Record], job: Job, fit: Fit) -> dict[str, Any]:
    weights = job.recipe.model.weights  # Where it lay is the exporter's own business.
    return {
        **{key: run[key] for key in ("experiment", "method", "versions")},
        "recipe": job.recipe.changed(
            {"model.weights": weights and Path(weights).name}
        ).model_dump(),
        "dataset": {key: run["dataset"][key] for key in ("name", "layout", "raw_digest")},
        "records": {record.run["protocol"]: record.run["key"] for record in records},
        "samples": len(job.development),
        "seed": job.seed,
        "chosen": fit.chosen,
    }

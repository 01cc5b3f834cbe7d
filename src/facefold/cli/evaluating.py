"""The command that runs experiments without DVC."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from facefold.cli import options
from facefold.settings.paths import EVALUATIONS, workspace_root

if TYPE_CHECKING:
    from facefold.records.record import Record


def evaluate(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="PATH...", help="A data set: a folder, an archive or a table. Or several."
        ),
    ],
    method: Annotated[
        list[str] | None,
        Option(help="A recipe in pipelines/, a YAML file, or module:Class. Repeatable."),
    ] = None,
    model: Annotated[
        list[Path] | None, Option(help="Or a bundle to score without training; ours is `everyday`.")
    ] = None,
    predictions: Annotated[
        list[Path] | None, Option(help="Or a table of predictions that were made elsewhere.")
    ] = None,
    claim: Annotated[
        float | None, Option(min=0, max=1, help="An accuracy to hold against the interval: 0.94.")
    ] = None,
    protocol: options.Protocols = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change the recipe: training.epochs=5."),
    ] = None,
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=LIST", help="Run each value: 'model.C=[0.1, 1]'.")
    ] = None,
    seed: Annotated[list[int] | None, Option(help="Repeatable; by default, 0.")] = None,
    folds: Annotated[int, Option(help="For kfold and subject-kfold.")] = 5,
    test: Annotated[
        list[Path] | None, Option(help="A set to test on, for cross-dataset. Repeatable.")
    ] = None,
    test_cropped: Annotated[bool, Option("--test-cropped", help="It holds face crops.")] = False,
    validation_only: Annotated[
        bool, Option("--validation-only", help="Score validation samples, and no test sample.")
    ] = False,
    name: Annotated[str | None, Option(help="What the report calls the method.")] = None,
    out: Annotated[Path, Option(help="The folder for records.")] = EVALUATIONS,
    threads: Annotated[int | None, Option(help="Threads a fit; results depend on it.")] = None,
    workers: Annotated[int | None, Option(min=1, help="Fits at a time; they do not.")] = None,
    device: options.Device = None,
    track: Annotated[bool, Option(help="Log to MLflow.")] = True,
    as_json: options.Json = False,
    cropped: options.Cropped = False,
    pattern: options.Pattern = None,
    layout: options.Layout = None,
    images: options.Images = None,
    labels: options.Labels = None,
    where: options.Where = None,
    exclude: options.Exclude = None,
    detector: options.Detector = None,
    detector_weights: options.DetectorWeights = None,
    identity_model: options.IdentityModel = None,
    limit: options.Limit = None,
    preparation: options.OtherPreparation = None,
) -> None:
    """Run experiments without DVC, with the same records and MLflow logging."""
    from facefold.tracking import Tracker

    if track:  # MLflow then loads on another core, while this one loads the rest.
        Tracker(workspace_root()).prepare()
    from facefold.cli.terminal import showing_progress
    from facefold.evaluation.evaluate import evaluate
    from facefold.report.tables import comparison
    from facefold.report.verdict import claim_line

    reading = options.preparation(locals())
    runs: list[dict[str, Any]] = [{"model": bundle} for bundle in model or ()]
    runs += [{"predictions": table} for table in predictions or ()]
    records = []
    with showing_progress() as progress:
        for run in runs or [{}]:
            records += evaluate(
                paths,
                method,
                protocol or (),
                **run,
                set=options.assignments(changes),
                grid=options.assignments(grid, "--grid"),
                seeds=seed or [0],
                folds=folds,
                cropped=cropped,
                preparation=options.assignments(preparation, "--preparation") | reading,
                test=test,
                test_cropped=test_cropped,
                validation_only=validation_only,
                name=name,
                out=out,
                threads=threads,
                workers=workers,
                device=device,
                track=track,
                progress=progress,
            )
        for folder in dict.fromkeys(record.folder.parent for record in records):
            progress.notice(f"Records: {folder}")
    if as_json:
        print(json.dumps([_headline(record, claim) for record in records], indent=1))
        return
    print(comparison(records, "text"))
    if claim is not None:
        print(*(claim_line(record, claim) for record in records), sep="\n")


def _headline(record: "Record", claim: float | None) -> dict[str, Any]:
    from facefold.report.verdict import claim_is

    run, metrics = dict(record.run), record.metrics
    scores = ("n", "accuracy", "macro_f1", "mean_class_accuracy", "weighted_f1", "interval")
    tested = record.run["test_dataset"]
    return {
        "dataset": record.run["dataset"]["name"],
        "test_dataset": tested and tested["name"],
        **{key: run[key] for key in ("method", "label", "protocol")},
        **{key: metrics[key] for key in (*scores, "leak_free", "missing")},
        "uar": metrics["mean_class_accuracy"],
        **{key: run[key] for key in ("tells", "reasons", "scored", "made", "seeds", "seconds")},
        "device": run["device"],
        "synthetic": record.run["dataset"]["synthetic"],
        "record": record.folder.as_posix(),
        **({} if claim is None else {"claim": claim, "claim_is": claim_is(metrics, claim)}),
    }

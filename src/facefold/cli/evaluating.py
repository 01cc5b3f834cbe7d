"""The command that runs experiments without DVC."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from facefold.cli import options
from facefold.settings.paths import EVALUATIONS


def evaluate(
    path: options.Data,
    method: Annotated[
        str | None, Option(help="A recipe: its name in pipelines/, or a YAML file.")
    ] = None,
    model: Annotated[
        Path | None, Option(help="Or a bundle to score without training; ours is `everyday`.")
    ] = None,
    claim: Annotated[
        float | None, Option(min=0, max=1, help="An accuracy to hold against the interval: 0.94.")
    ] = None,
    protocol: options.Protocols = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change the recipe: training.epochs=5."),
    ] = None,
    seed: Annotated[list[int] | None, Option(help="Repeatable; by default, 0.")] = None,
    folds: Annotated[int, Option(help="For kfold and subject-kfold.")] = 5,
    test: Annotated[Path | None, Option(help="The set to test on, for cross-dataset.")] = None,
    test_cropped: Annotated[bool, Option("--test-cropped", help="It holds face crops.")] = False,
    validation_only: Annotated[
        bool, Option("--validation-only", help="Score validation samples, and no test sample.")
    ] = False,
    out: Annotated[Path, Option(help="The folder for records.")] = EVALUATIONS,
    threads: Annotated[int | None, Option(help="Threads a fit; results depend on it.")] = None,
    workers: Annotated[int | None, Option(min=1, help="Fits at a time; they do not.")] = None,
    as_json: options.Json = False,
    cropped: options.Cropped = False,
    pattern: options.Pattern = None,
    layout: options.Layout = None,
    detector: options.Detector = None,
    detector_weights: options.DetectorWeights = None,
    limit: options.Limit = None,
) -> None:
    """Run one experiment without DVC, with the same records and MLflow logging."""
    from facefold.cli.terminal import showing_progress
    from facefold.evaluation import evaluate as workflow
    from facefold.report.tables import comparison
    from facefold.report.verdict import claim_line

    with showing_progress() as progress:
        records = workflow.evaluate(
            path,
            method,
            protocol or (),
            model=model,
            set=options.assignments(changes),
            seeds=seed or [0],
            folds=folds,
            cropped=cropped,
            preparation=options.given(
                pattern=pattern,
                layout=layout,
                detector=detector,
                detector_weights=detector_weights,
                limit=limit,
            ),
            test=test,
            test_cropped=test_cropped,
            validation_only=validation_only,
            out=out,
            threads=threads,
            workers=workers,
            progress=progress,
        )
        progress.notice(f"Records: {records[0].folder.parent}")
    if as_json:
        print(json.dumps([workflow.headline(record, claim) for record in records], indent=1))
        return
    print(comparison(records, "text"))
    if claim is not None:
        print(*(claim_line(record, claim) for record in records), sep="\n")

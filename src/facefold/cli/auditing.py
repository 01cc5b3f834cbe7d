"""Commands for those who must sign off a data set or a result."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from facefold.cli import options


def audit(
    path: options.Data,
    against: Annotated[
        Path | None, Option(metavar="TRAIN", help="Look for leaks from this training set.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(help="Score this table: id or path, and labels or probabilities.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="The page; by default NAME-audit.html, and none with --json.")
    ] = None,
    listed: Annotated[
        Path | None,
        Option("--list", metavar="FILE", help="Write every finding as CSV, which --exclude takes."),
    ] = None,
    faces: options.ShowFaces = None,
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
) -> None:
    """Find what is wrong with a data set, or with someone else's result on it."""
    from facefold.auditing import audit as workflow
    from facefold.auditing.listing import check_list, write_list
    from facefold.cli.terminal import showing_progress
    from facefold.datasets.opening import dataset_name
    from facefold.errors import UserError
    from facefold.outputs import check_output, destination, is_page, is_stream, write_output
    from facefold.report.text import audit_text
    from facefold.workspace.reporting import report_settings

    if out is None and not as_json:
        out = Path(f"{dataset_name(path)}-audit.html")
    inputs = [Path(name) for name in (path, against, predictions, exclude) if name]
    if out:
        check_output(out, is_page, inputs)
    if listed:
        check_list(listed, inputs)
    if out and listed and destination(out) == destination(listed) and not is_stream(out):
        raise UserError(f"The page and the list would both be {out}; give each its own name.")
    policy = faces.value if faces else report_settings().faces
    with showing_progress() as progress:
        result = workflow.audit(
            path,
            against=against,
            predictions=predictions,
            cropped=cropped,
            preparation=options.preparation(locals()),
            progress=progress,
        )
        if listed:
            write_list(listed, result.table)
            progress.notice(f"List: {listed}")
        if out:
            command = shlex.join(["facefold", *sys.argv[1:]])
            write_output(out, replace(result, command=command).page(policy))
            progress.notice(f"Page: {out}")
    print(json.dumps(result.findings, indent=1) if as_json else audit_text(result.findings))


def verify(
    folder: Annotated[Path, Argument(help="A workspace, or a folder of records.")] = Path(),
) -> None:
    """Recompute every figure from the records. Exits with 1 on any mismatch."""
    from facefold.auditing import verify as workflow
    from facefold.cli.terminal import showing_progress
    from facefold.report.wording import count

    with showing_progress() as progress:
        verdict = workflow.verify(folder, progress=progress)
    for line in (*verdict.mismatches, *(f"Not checked: {line}" for line in verdict.unchecked)):
        print(line)
    if not verdict.passed:
        print(f"FAILED: {count(len(verdict.mismatches), 'mismatch', 'mismatches')}.")
        raise Exit(1)
    records = count(verdict.records, "record")
    print(f"Verified {records}: every figure follows from the predictions.")

"""The report and the audit, each as one HTML page that loads nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

from facefold.analysis.comparison import on_curve, strictness
from facefold.analysis.grouping import by_dataset
from facefold.analysis.matrix import matrices
from facefold.analysis.metrics import metric_named
from facefold.errors import UserError, suggest
from facefold.records.record import Record
from facefold.report.latex import latex
from facefold.report.rendering import render
from facefold.settings.params import FacePolicy

if TYPE_CHECKING:
    from facefold.auditing.audit import Audit


def report_page(
    records: Sequence[Record], faces: str = "auto", metric: str = "accuracy", draw: bool = True
) -> str:
    """Without `draw`, every figure is left empty."""
    datasets = by_dataset(records, metric)
    in_tables = sorted((record for record in records if not on_curve(record)), key=strictness)
    return render(
        "report.html",
        datasets=datasets,
        draw=draw,
        metric_title=metric_named(metric).title,
        matrices=matrices(datasets),
        protocols=dict.fromkeys(record.run["protocol"] for record in in_tables),
        latex=latex(datasets),
        faces={own: _shows_faces(faces, own.restricted) for own in datasets},
    )


def audit_page(audit: "Audit", faces: str = "auto") -> str:
    images = {"suspects": audit.suspects, "groups": audit.groups, "audit_doubts": audit.doubts}
    shown = images if _shows_faces(faces, audit.restricted) else {}
    return render("audit.html", result=audit, findings=audit.findings, images=shown)


def _shows_faces(policy: str, restricted: bool) -> bool:
    if policy not in get_args(FacePolicy):
        raise UserError(f"faces cannot be '{policy}'; {suggest(policy, get_args(FacePolicy))}")
    return policy == "always" or (policy == "auto" and not restricted)

"""The report and the audit, each as one HTML page that loads nothing."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from facefold.errors import UserError, suggest
from facefold.records.record import Record
from facefold.report.boards import boards
from facefold.report.rendering import render
from facefold.report.text import Findings
from facefold.settings.params import FacePolicy


def report_page(records: Sequence[Record], faces: str = "auto") -> str:
    shown = boards(records)
    allowed = {board: _shows_faces(faces, board.restricted) for board in shown}
    return render("report.html", boards=shown, faces=allowed)


def audit_page(
    findings: Findings,
    suspects: np.ndarray,
    *,
    name: str,
    restricted: bool,
    synthetic: bool,
    faces: str = "auto",
) -> str:
    """`suspects` is uint8 (n, 2, S, S, 3): the pictures of `findings["suspects"]`."""
    pictures = suspects if _shows_faces(faces, restricted) else None
    return render(
        "audit.html", findings=findings, suspects=pictures, name=name, synthetic=synthetic
    )


def _shows_faces(policy: str, restricted: bool) -> bool:
    if policy not in get_args(FacePolicy):
        raise UserError(f"faces cannot be '{policy}'; {suggest(policy, get_args(FacePolicy))}")
    return policy == "always" or (policy == "auto" and not restricted)

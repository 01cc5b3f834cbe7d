"""Cells that a spreadsheet shows and does not run."""

from typing import Any


def inert(cell: Any) -> Any:
    """A quote goes before any text that would be read as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell

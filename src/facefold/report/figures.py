"""A record's plots as files of their own. None shows a face, so they may go to any server."""

from facefold.records.record import Record
from facefold.report import plots
from facefold.report.boards import caveat, is_synthetic
from facefold.report.rendering import render


def record_figures(record: Record) -> dict[str, bytes]:
    """SVG by file name."""
    run, metrics = record.run, record.metrics
    charts = {}
    if metrics["calibration"]:
        charts["reliability"] = plots.reliability(metrics["calibration"])
    if metrics["people"]:
        charts["people"] = plots.people(metrics)
    if plots.is_searched(record):
        charts["search"], *paths = plots.search_charts([record])
        charts |= {f"molecules-{number}": chart for number, chart in enumerate(paths, 1)}
    marks = [
        run["protocol"],
        run["tells"],
        "validation" if caveat(record) == "validation" else "",
        "synthetic" if is_synthetic(record) else "",
    ]
    caption = ", ".join(filter(None, marks))
    drawn = {"confusion": render("figure.svg", counts=plots.confusion(record), caption=caption)}
    drawn |= {name: render("figure.svg", chart=c, caption=caption) for name, c in charts.items()}
    return {f"{name}.svg": svg.strip().encode() for name, svg in drawn.items()}

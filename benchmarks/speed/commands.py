"""Start-up, and one whole study through the command line, Python and `dvc repro`."""

import shutil
import sys
from pathlib import Path

from benchmarks.speed.timing import command, seconds
from facefold.cache import cache_folder
from facefold.cli import app
from facefold.datasets.demo import generate
from facefold.records.finding import current_records
from facefold.report.page import report_page

PROTOCOLS = ("kfold", "subject-kfold")


def run(bench):
    if bench.scale == 1:
        start_up(bench)
    data = Path("drawn").absolute()
    generate(data, people=10 * bench.scale, takes=2, size=96)
    options = ["--cropped", "--method", "hog-svm", *(f"--protocol={name}" for name in PROTOCOLS)]
    python = (
        f"import facefold; facefold.evaluate({str(data)!r}, 'hog-svm', {PROTOCOLS}, cropped=True)"
    )
    for folder in ("cli", "python"):
        Path(folder).mkdir()
    command("facefold", "init", "pipeline", "--no-demo")
    command("facefold", "add", data, *options, cwd="pipeline")

    if bench.scale == 1:  # What an installation does once: hash its code, and build a database.
        generate(Path("first/drawn"), people=5, takes=1, size=32)
        command("facefold", "evaluate", "drawn", *options[:3], "--protocol=loso", cwd="first")
        command("facefold", "stage", "plan", cwd="pipeline")

    plain = command(sys.executable, Path(__file__).with_name("plain_study.py"), data)[0]
    for interface, folder, call in (
        ("`facefold evaluate`", "cli", ["facefold", "evaluate", data, *options]),
        ("`facefold.evaluate`", "python", [sys.executable, "-c", python]),
        ("`dvc repro`", "pipeline", ["dvc", "repro"]),
        ("a second `dvc repro`", "pipeline", ["dvc", "repro"]),
    ):
        if folder == "python" and bench.scale > 1:  # Only its start differs from the command's.
            continue
        what = f"A study of {140 * bench.scale:,} faces by {interface}"
        bench.show(what, command(*call, cwd=folder)[0], "A plain script", plain)
    for what, arguments in {
        "Then `facefold report`": ["report"],
        "Again, when MLflow lacks nothing": ["report"],
        "Then `facefold verify`": ["verify"],
        "Then `facefold audit`": ["audit", data, "--cropped"],
    }.items():
        bench.show(what, command("facefold", *arguments, cwd="cli")[0])
    page(bench, current_records([Path("cli")]))


def start_up(bench):
    theirs = command("dvc", "--help", repeats=5)[0]
    bench.show(
        "`facefold --help`", command("facefold", "--help", repeats=5)[0], "`dvc --help`", theirs
    )
    names = [each.name or each.callback.__name__ for each in app.registered_commands]
    slowest = max(command("facefold", name, "--help", repeats=3)[0] for name in names)
    bench.show(f"The slowest `--help` of {len(names)} commands", slowest, "`dvc --help`", theirs)


def page(bench, records):
    from matplotlib.figure import Figure

    def drawn():
        for record in records:
            metrics, figures = record.metrics, [Figure() for _ in range(3)]
            confusion = metrics["confusion"]
            figures[0].subplots().imshow(
                [[row.get(k, 0) for k in confusion] for row in confusion.values()]
            )
            people = metrics["people"]
            figures[1].subplots().bar(list(people), [own["accuracy"] for own in people.values()])
            figures[2].subplots().plot([own["accuracy"] for own in metrics["calibration"]["bins"]])
            for figure in figures:
                figure.savefig("plot.png")

    def first():
        shutil.rmtree(cache_folder() / "figures", ignore_errors=True)
        report_page(records)

    baseline = "Three of its plots in Matplotlib", seconds(drawn, 3)
    bench.show("Rendering its whole report", seconds(first, 3), *baseline)
    bench.show("Again, with its figures kept", seconds(lambda: report_page(records), 3), *baseline)

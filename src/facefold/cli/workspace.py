"""Commands that make, fill and show a workspace."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from facefold.cli import options


def init(
    folder: Annotated[Path, Argument(help="Where to make it.")],
    demo: Annotated[bool, Option(help="Start with the synthetic demo's experiments.")] = True,
) -> None:
    """Make a workspace, ready for `dvc repro`."""
    from facefold.workspace.init import init_workspace

    init_workspace(folder, demo)
    then = "dvc repro" if demo else "facefold add PATH"
    print(f"Made a workspace. Next: cd {shlex.quote(str(folder))} && {then}")


def draw(
    folder: Annotated[Path, Argument(help="A new folder.")],
    people: Annotated[int, Option(min=1, help="How many subjects.")] = 10,
    takes: Annotated[int, Option(min=1, help="Samples of each subject and expression.")] = 2,
    frames: Annotated[int, Option(min=1, help="1 for stills, or more for clips.")] = 1,
    seed: Annotated[int, Option(min=0, help="Another seed draws other people.")] = 0,
) -> None:
    """Draw a synthetic data set of face crops, to try facefold on."""
    from facefold.datasets.demo import generate
    from facefold.errors import UserError

    if folder.is_file() or any(folder.glob("*")):
        raise UserError(f"{folder} exists already; choose a new or empty folder.")
    generate(folder, people=people, takes=takes, frames=frames, seed=seed)
    print(f"Drew synthetic faces into {folder}; {folder / 'labels.csv'} lists them.")


def add(
    path: options.Data,
    name: Annotated[str | None, Option(help="Its name here; by default, the folder's.")] = None,
    method: Annotated[
        list[str] | None, Option(help="A recipe in pipelines/. Repeatable; by default, quick ones.")
    ] = None,
    protocol: options.Protocols = None,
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
    """Version a data set with DVC, and add its experiments to params.yaml."""
    from facefold.cli.terminal import showing_progress
    from facefold.workspace.add import add_dataset

    with showing_progress() as progress:
        added = add_dataset(
            path,
            name=name,
            methods=method or (),
            protocols=protocol or (),
            cropped=cropped,
            preparation=options.preparation(locals()),
            progress=progress,
        )
    print(added.describe())


def remove(name: Annotated[str, Argument(help="Its name in params.yaml.")]) -> None:
    """Take out an experiment, or a data set with its experiments. Raw files are kept."""
    from facefold.workspace.remove import remove

    print(*remove(name), "Next: dvc repro", sep="\n")


def upgrade() -> None:
    """Bring the files of an earlier release's workspace up to date, keeping your edits."""
    from facefold.tracking.store import Store
    from facefold.workspace.upgrade import upgrade

    changes = upgrade()
    Store(Path()).follow_move()  # So that its registered models outlast a move.
    print("\n".join([*changes, "Next: dvc repro"]) if changes else "It is up to date.")


def prune(
    keep: Annotated[float, Option(min=0, metavar="GB", help="How much of it may stay.")] = 2,
) -> None:
    """Shrink the cache of crops, features and fits. The least recently used go first."""
    from facefold.cache import cache_folder, prune

    freed, left = prune(round(keep * 1e9))
    print(f"Freed {freed / 1e9:.2f} GB; {cache_folder()} now holds {left / 1e9:.2f} GB.")


def ui(
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, Option(help="Open the comparison in a browser.")] = True,
) -> None:
    """Open the MLflow UI on this workspace, after logging any records that it lacks."""
    from facefold.cli.terminal import announce, showing_progress
    from facefold.records.finding import current_records
    from facefold.settings.paths import workspace_root
    from facefold.tracking import Tracker
    from facefold.workspace.reporting import publish, report_settings

    with showing_progress() as progress:
        publish(current_records(required=False), report_settings(), progress)
    Tracker(workspace_root()).serve(port, partial(announce, browser=browser))

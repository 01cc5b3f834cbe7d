"""The commands that `dvc.yaml` runs."""

from typer import Typer

app = Typer(help="The stages of dvc.yaml.")


@app.command()
def plan() -> None:
    from facefold.workspace.plan import write_plan

    write_plan()


def _for_entry(stage: str) -> None:
    @app.command(stage)
    def command(name: str) -> None:
        from facefold.cli.terminal import showing_progress
        from facefold.workspace import stages

        with showing_progress() as progress:
            getattr(stages, stage)(name, progress)


for _stage in ("generate", "faces", "audit", "features", "evaluate", "export"):
    _for_entry(_stage)


@app.command()
def report() -> None:
    from facefold.workspace import stages

    stages.report()


@app.command()
def publish() -> None:
    from facefold.cli.terminal import showing_progress
    from facefold.workspace import stages

    with showing_progress() as progress:
        table = stages.publish(progress)
    print(table)

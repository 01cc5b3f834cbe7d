"""The command line. Each command imports what it needs as it runs, so that `--help` is quick."""

import sys

import typer

from facefold.cli import auditing, deploying, evaluating, options, reporting, stages, workspace
from facefold.errors import UserError

app = typer.Typer(
    help="Facial expression recognition, with the accuracy that holds on new faces.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    workspace.init,
    workspace.add,
    workspace.remove,
    evaluating.evaluate,
    reporting.report,
    workspace.ui,
    auditing.audit,
    auditing.verify,
    deploying.predict,
    deploying.serve,
    deploying.export,
    workspace.upgrade,
    workspace.prune,
):
    app.command(cls=options.Command)(_command)
app.command("import", cls=options.Command)(deploying.import_model)
app.add_typer(stages.app, name="stage", hidden=True)


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:  # An OSError names its cause: a full disk, a permission.
        print(f"facefold: {error}", file=sys.stderr)
        sys.exit(2)

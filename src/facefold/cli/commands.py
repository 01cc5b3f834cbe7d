"""All commands. Each imports what it needs as it runs, so that `--help` is quick."""

import typer

from facefold.cli import auditing, deploying, evaluating, options, reporting, stages, workspace

app = typer.Typer(
    help="Facial expression recognition, with the accuracy that holds on new faces.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    workspace.init,
    workspace.draw,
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

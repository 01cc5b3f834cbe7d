"""The names of the layouts, apart from their readers, so that settings are checked quickly."""

from facefold.errors import UserError, suggest

LAYOUT_NAMES = (
    *("table", "pixels", "pattern", "folders"),
    *("fer2013", "fer2013-relabelled", "ferplus", "ferplus-disputed", "affectnet"),
    *("rafdb", "ckplus", "ckplus-stills", "jaffe", "kdef", "ravdess", "cremad", "afew"),
)


def check_layout(name: str | None) -> None:
    if name is not None and name not in LAYOUT_NAMES:
        raise UserError(f"There is no layout '{name}'; {suggest(name, LAYOUT_NAMES)}")

"""How lower layers tell whoever is watching what they are doing."""

import logging


class Progress:
    """Silent by default. The command line passes down a subclass that draws bars."""

    def update(self, task: str, done: int, total: int) -> None:
        """`done` of `total` steps of `task` are finished."""

    def notice(self, message: str) -> None:
        """Something that the user should know, but that does not stop the work."""


class _Logged(Progress):
    def notice(self, message: str) -> None:
        logging.getLogger("facefold").warning(message)


SILENT, LOGGED = Progress(), _Logged()

"""The error that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. Its message gives the cause and the cure; a command prints it and exits with 2."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else all of them."""
    names = sorted(valid)
    if nearest := get_close_matches(name, names, n=1):
        return f"did you mean '{nearest[0]}'?"
    return f"choose from {', '.join(names)}." if names else "there is none to choose from."


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]

"""The templates, and what they may call. Everything that they print is escaped."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from facefold import __version__
from facefold.analysis import leaks
from facefold.report import boards, pictures, plots, text, verdict, wording


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("facefold.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    spellings = ("percent", "span", "estimate", "points", "p_value", "setting", "duration", "flat")
    environment.filters |= {name: getattr(wording, name) for name in (*spellings, "printable")}
    environment.filters |= {
        "counted": wording.count,
        "unanswered": wording.unanswered,
        "number": "{:,}".format,
        "data_uri": pictures.data_uri,
        "overlay": pictures.overlay,
        "caveat": boards.caveat,
    }
    environment.globals |= {
        "version": __version__,
        "CONFIDENCE": wording.CONFIDENCE,
        "SYNTHETIC": wording.SYNTHETIC,
        "tones": {
            **dict.fromkeys(verdict.NEW, "new"),
            leaks.UNKNOWN_PEOPLE: "unknown",
            leaks.UNSEEN_TRAINING: "unknown",
            leaks.KNOWN_FACES: "known",
            leaks.INVALID: "invalid",
        },
        "plots": plots,
        "text": text,
        "verdict": verdict,
        "zip": zip,
    }
    return environment

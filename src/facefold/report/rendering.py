"""The templates, and what they may call. Everything that they print is escaped."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined

from facefold import __version__
from facefold.analysis import naming
from facefold.analysis.doubts import doubted_by_audit, record_doubts
from facefold.analysis.results import scores_table
from facefold.analysis.settings import applied
from facefold.protocols.registry import describe
from facefold.records.run import data_sets
from facefold.report import downloads, figures, images, notes, plots, text, verdict, wording

_WORDING = ("percent", "span", "estimate", "points", "p_value", "duration", "capitalised", "slug")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("facefold.report"),
        bytecode_cache=FileSystemBytecodeCache(pattern="facefold-%s.cache"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(wording, name) for name in (*_WORDING, "tone", "marks")}
    environment.filters |= {
        "counted": wording.count,
        "units": wording.units,
        "number": "{:,}".format,
        "setting": naming.setting,
        "data_uri": images.data_uri,
        "overlay": images.overlay,
    }
    script = (files("facefold.report") / "templates" / "page.js").read_text("utf-8")
    environment.globals |= {
        "version": __version__,
        "script": script,
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
        "CONFIDENCE": wording.CONFIDENCE,
        "SYNTHETIC": wording.SYNTHETIC,
        "applied": applied,
        "data_sets": data_sets,
        "describe": describe,
        "doubted_by_audit": doubted_by_audit,
        "record_doubts": record_doubts,
        "scores_table": scores_table,
        "downloads": downloads,
        "figures": figures,
        "notes": notes,
        "plots": plots,
        "text": text,
        "verdict": verdict,
        "zip": zip,
    }
    return environment

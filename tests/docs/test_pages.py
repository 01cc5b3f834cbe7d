"""What can be checked without running an example. `make test-docs` runs them."""

import ast
import inspect
import re
import runpy
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import pytest
from docs.following import shows
from docs.pages import PAGES, ROOT, blocks, commands, prose
from typer.main import get_command

import facefold
from facefold.cli import app, options
from facefold.protocols.registry import check_name
from facefold.settings.params import CrossEntry, Params, SingleEntry, variants
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import Input, Model, Recipe, load_recipe
from facefold.settings.schema import load_yaml
from facefold.settings.training import Training

COMMANDS = get_command(app).commands
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code(page, language):
    return [block for block in blocks(page) if block.language == language]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_command(words, own_recipes=()):
    """The real parser must take it, and the real settings all that it names."""
    given = COMMANDS[words[0]].make_context(words[0], words[1:]).params
    # Typer 0.24 makes these paths only when it calls the command.
    given |= {name: Path(given[name]) for name in options._PATH_OPTIONS if given.get(name)}
    changes = options.assignments(given.get("changes"))
    grid = options.assignments(given.get("grid"))
    for method in given.get("method") or ():
        if ":" in method:
            resolve_name(method)
        elif method not in own_recipes:
            for variant in variants(grid, changes):
                load_recipe(method, changes | variant, ROOT)
    for protocol in given.get("protocol") or ():
        check_name(protocol)
    if "pattern" in given:
        reading = options.assignments(given.get("preparation")) | options.preparation(given)
        Preparation.parse(reading, "")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@every_page
def test_commands_exist(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    saved = [Path(block.file).stem for block in blocks(page) if block.file]
    targets = re.findall(r"^([\w-]+):", Path("Makefile").read_text(), re.MULTILINE)
    for block in code(page, "sh"):
        for program, *words in commands(block.code):
            if program == "facefold":
                check_command(words, saved)
            elif program == "make":
                assert words[0] in targets, block.where
            elif program == "python" and words[0] == "-m":
                assert Path(*words[1].split(".")).is_dir() or find_spec(words[1]), block.where
            elif program == "python":
                assert Path(words[0]).is_file() or Path(words[0]).stem in saved, block.where


@pytest.mark.parametrize(
    "stale",
    [
        "evaluate faces --methd hog-svm",
        "evaluate faces --method hog-smv",
        "evaluate faces --method swift --set training.epoch=1",
        "add faces --protocol lopo",
        "audit faces --detector retina",
    ],
)
def test_a_stale_command_would_fail(stale):
    with pytest.raises(Exception, match=r"No such option|did you mean|choose from"):
        check_command(stale.split())


@every_page
def test_options_in_the_text_exist(page):
    own = {
        name: {"--help", *(flag for p in command.params for flag in (*p.opts, *p.secondary_opts))}
        for name, command in COMMANDS.items()
    }
    for span in re.findall(r"`([^`]+)`", prose(page)):
        first = span.removeprefix("facefold ").split()[0]
        flags = set(re.findall(r"(?<!\S)--[a-z-]+", span))
        if span.startswith("facefold ") and not first.startswith("-"):
            assert first in own, span
        if first in own:
            assert flags <= own[first], span


@every_page
def test_settings_are_valid(page):
    for block in code(page, "yaml"):
        values = load_yaml(block.code)
        if values.keys() <= Params.model_fields.keys():
            for entry in values.get("cross", {}).values():
                load_recipe(CrossEntry.parse(entry, block.where).method, {}, ROOT)
            for entry in values.get("experiments", {}).values():
                load_recipe(SingleEntry.parse(entry, block.where).method, {}, ROOT)
        else:
            Recipe.parse(values, block.where)


@pytest.mark.parametrize(
    ("page", "heading", "section"),
    [
        ("workflow.md", "datasets.NAME", Preparation),
        ("workflow.md", "experiments.NAME", SingleEntry),
        ("methods.md", "input", Input),
        ("methods.md", "model", Model),
        ("networks.md", "training", Training),
    ],
)
def test_a_table_of_settings_has_each_key(page, heading, section):
    table = prose(ROOT / "docs" / page).partition(f"| `{heading}` | Default")[2].split("\n\n")[0]
    first_cells = "".join(row.split("|")[1] for row in table.splitlines()[1:])
    keys = {field.alias or name for name, field in section.model_fields.items()}
    assert set(re.findall(r"`(\w+)`", first_cells)) == keys


@every_page
def test_python_names_and_keywords_exist(page):
    for block in code(page, "python"):
        for node in ast.walk(ast.parse(block.code, block.where)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("facefold"):
                for alias in node.names:
                    resolve_name(f"{node.module}:{alias.name}")
            elif isinstance(node, ast.Call) and re.fullmatch(
                r"facefold\.\w+", ast.unparse(node.func)
            ):
                called = getattr(facefold, node.func.attr)
                inspect.signature(called).bind(*node.args, **{k.arg: k for k in node.keywords})


def test_the_references_are_current():
    for name, page in runpy.run_path(str(ROOT / "tools/reference.py"))["PAGES"].items():
        stored = (ROOT / "docs" / name).read_text(encoding="utf-8")
        assert stored == page(), "Run `python tools/reference.py`."


def test_the_citation_names_this_version():
    citation = load_yaml(ROOT / "CITATION.cff")
    (bibtex,) = code(PAGES[0], "bibtex")
    assert citation["version"] == facefold.__version__
    assert all(f"{{{citation[key]}}}" in bibtex.code for key in ("title", "version"))


def test_shown_output_must_be_what_was_printed():
    excerpt = "...\nhog  82.1%\n"
    assert shows(excerpt, "Running\nhog 82.5%\n")
    for other in ("hog 85.0%\n", "lbp 82.1%\n", "hog 82.1%\nmore\n"):
        assert not shows(excerpt, other)

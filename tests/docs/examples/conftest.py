"""The manual's examples, really run. They run only when named, as `make test-docs` does."""

from pathlib import Path


def pytest_ignore_collect(config):
    named = (Path(argument.partition("::")[0]).resolve() for argument in config.args)
    return None if any(p.is_relative_to(Path(__file__).resolve().parent) for p in named) else True

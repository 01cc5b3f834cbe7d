"""A seeded, synthetic data set of drawn faces, written as ordinary files."""

from facefold.datasets.demo.writing import generate

__all__ = ["generate"]

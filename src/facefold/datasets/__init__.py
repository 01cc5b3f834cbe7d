"""Data sets, as they are downloaded or kept, to manifests. One small module reads each layout."""

from facefold.datasets.dataset import RawData
from facefold.datasets.layouts import LAYOUTS, read_dataset

__all__ = ["LAYOUTS", "RawData", "read_dataset"]

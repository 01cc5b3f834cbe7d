"""Data sets, as they are downloaded or kept, to manifests. One small module reads each layout."""

from facefold.datasets.dataset import Dataset
from facefold.datasets.layouts import LAYOUTS, read_dataset

__all__ = ["LAYOUTS", "Dataset", "read_dataset"]

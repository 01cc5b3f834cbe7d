"""Exact and near copies among face crops."""

from facefold.duplicates.groups import connected_groups
from facefold.duplicates.images import is_blank
from facefold.duplicates.names import named_pairs
from facefold.duplicates.twins import Twins, find_twins

__all__ = ["Twins", "connected_groups", "find_twins", "is_blank", "named_pairs"]

"""Folds, fitting on them, the records that this leaves, and the figures computed from those."""

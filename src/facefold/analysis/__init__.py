"""Metrics, statistics and comparisons, each a function of records."""

"""Findings on a data set, and checks of finished records."""

"""Splitters: a manifest to folds. They see neither pixels nor models."""

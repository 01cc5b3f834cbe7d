"""Making bundles, and predicting with them on files."""

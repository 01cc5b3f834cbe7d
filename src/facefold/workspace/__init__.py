"""A DVC workspace: making it, filling it, and the stages of its `dvc.yaml`."""

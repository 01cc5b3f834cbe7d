"""Fitting classifiers. Nothing here imports DVC, MLflow or Optuna, or sees a test label."""

"""Hyperparameter search: the KGMO update, its Optuna sampler, and studies."""

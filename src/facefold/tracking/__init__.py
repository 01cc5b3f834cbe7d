"""The history of runs in MLflow. Only this package imports mlflow, and only when it must."""

from facefold.tracking.tracker import OnEpoch, Tracker

__all__ = ["OnEpoch", "Tracker"]

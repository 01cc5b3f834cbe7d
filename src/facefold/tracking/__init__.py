"""The history of runs in MLflow. Only this package imports mlflow, and only when it must."""

from facefold.tracking.tracker import Tracker

__all__ = ["Tracker"]

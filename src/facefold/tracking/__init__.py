"""The history of runs in MLflow. No other package imports mlflow, and this one only when it must."""

from facefold.tracking.tracker import Tracker

__all__ = ["Tracker"]

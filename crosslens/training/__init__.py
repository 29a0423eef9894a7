"""Training, measuring and exporting a model."""

from crosslens.training.exporting import export
from crosslens.training.fitting import train
from crosslens.training.measuring import evaluate

__all__ = ["evaluate", "export", "train"]

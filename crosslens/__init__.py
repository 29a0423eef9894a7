"""Search images by text and tag them, in Elasticsearch or an embedded index."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crosslens.errors import CrosslensError
    from crosslens.exporter.exporting import export
    from crosslens.exporter.loading import load_model
    from crosslens.exporter.measuring import evaluate
    from crosslens.exporter.training import train
    from crosslens.index import Index
    from crosslens.ingest.items import Item, Report
    from crosslens.model.model import Model
    from crosslens.query.ranking import Hit
else:  # each is imported on first use, so that --help and shell completion don't wait for NumPy

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'crosslens' has no attribute {name!r}")
        return getattr(import_module(f"crosslens.{_HOMES[name]}"), name)

    def __dir__():
        return __all__


_HOMES = {
    "Index": "index",
    "Item": "ingest.items",
    "Report": "ingest.items",
    "Hit": "query.ranking",
    "load_model": "exporter.loading",
    "Model": "model.model",
    "train": "exporter.training",
    "evaluate": "exporter.measuring",
    "export": "exporter.exporting",
    "CrosslensError": "errors",
}
__all__ = ["CrosslensError", "Hit", "Index", "Item", "Model", "Report", "evaluate", "export", "load_model", "train"]

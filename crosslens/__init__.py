"""Search images by text and tag them, in Elasticsearch or an embedded index."""

from crosslens.catalog import load_model
from crosslens.errors import CrosslensError
from crosslens.index import Index
from crosslens.ingest.items import Item
from crosslens.query.ranking import Hit

__all__ = ["CrosslensError", "Hit", "Index", "Item", "load_model"]

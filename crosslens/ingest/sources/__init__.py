"""Where images and what is said of them come from: folders, buckets, tables and uploads."""

"""The query client: text or image to a vector, filters, ranking."""

"""The store on a search server: Elasticsearch, and OpenSearch as a dialect of it."""

"""Text engines: BM25 search over entity names, either embedded or on Elasticsearch or OpenSearch."""

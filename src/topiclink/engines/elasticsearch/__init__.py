"""The text engine on Elasticsearch or OpenSearch, and the client for those servers."""

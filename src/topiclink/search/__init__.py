"""Linked documents in an Elasticsearch or OpenSearch index: writing them, keeping them current and searching them."""

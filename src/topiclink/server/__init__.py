"""The HTTP API, the reconciliation service and the web page.

Each route's `name`, which defaults to that of its function, determines its OpenAPI operation id. Those ids and the
names of the models in the schema are public.
"""

"""Everything that fetches data from the network: files, wiki dump listings and SPARQL results."""

"""Readers for MediaWiki's data.

`exports` reads XML exports and `wikitext` parses their pages, with `markup` and `templates`. `sql` reads SQL table
dumps, on which `category_links` and `titles` build. `site` holds a wiki's rules for titles and URLs.
"""

"""Writes the results of `sql/entities.sql` as the stored tables of `kb.schema`, and computes their hash keys."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from topiclink.formats.wiki.site import Site
from topiclink.indexer.database import Database, query_batches
from topiclink.kb import schema
from topiclink.kb.schema import AliasFlag
from topiclink.storage.tables import write_table
from topiclink.text.hashing import MAX_PHRASE_TOKENS, hash_batch_prefixes, hash_text, to_key_array
from topiclink.text.titles import shorten_title
from topiclink.text.tokens import ConcatenatedTokens

_MAX_INLINKS_PER_ENTITY = 128


def write_entities(db: Database, output_directory: Path, site: Site | None) -> int:
    """Write the table `entities`, and return its number of rows."""
    return write_table(output_directory / "entities", schema.ENTITIES, _read_entity_batches(db, site))


def _read_entity_batches(db: Database, site: Site | None) -> Iterator[dict[str, Any]]:
    column_names = [name for name in schema.ENTITIES if name not in ("words", "qualifier")]
    # The URL of a wiki's entity follows from its title, so it is stored only if a record has changed the title.
    query = f"""
        SELECT {", ".join(column_names)}, CASE WHEN url = '' THEN nullif(wiki_title, title) END AS original_title
        FROM entity_details ORDER BY row
    """
    for batch in query_batches(db, query):
        columns = {name: batch[name] for name in column_names} | _hash_title_words(batch["title"].to_pylist())
        if site and batch["original_title"].null_count < len(batch):
            urls_and_titles = zip(batch["url"].to_pylist(), batch["original_title"].to_pylist(), strict=True)
            columns["url"] = [site.build_url(title) if title else url for url, title in urls_and_titles]
        yield columns


def _hash_title_words(titles: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the 32-bit keys of each title's words, and of its qualifier's, which is in brackets or after a comma.

    The arrays have the shapes (len(titles), TITLE_WORDS) and (len(titles), QUALIFIER_WORDS), and are padded with 0.
    """
    names = list(map(shorten_title, titles))
    qualifiers = list(map(str.removeprefix, titles, names))
    return {
        "words": ConcatenatedTokens(names).get_leading_keys(schema.TITLE_WORDS, to_last=True),
        "qualifier": ConcatenatedTokens(qualifiers).get_leading_keys(schema.QUALIFIER_WORDS),
    }


def write_aliases(db: Database, output_directory: Path) -> int:
    """Write the tables `names`, `prefixes`, `dictionary` and `aliases`, and return the number of aliases."""
    _hash_names(db)
    # An entity's names with the same key form one alias, whose text is the most frequent. 4e9 fits 32 bits.
    sums = ", ".join(f"least(sum({name}), 4e9)::UINTEGER AS {name}" for name in ("count", "lower", "upper"))
    db.execute(f"""
        CREATE TABLE alias AS
        SELECT key, row, {sums}, bit_or(flags) AS flags, arg_max(text, (count, text)) AS text
        FROM hashed_name GROUP BY key, row;
        DROP TABLE hashed_name
    """)
    query = "SELECT row AS key, * EXCLUDE (key) FROM alias ORDER BY row, count DESC, text"
    write_table(output_directory / "names", schema.NAMES, query_batches(db, query))
    query = "SELECT DISTINCT key FROM prefix ORDER BY key"
    write_table(output_directory / "prefixes", schema.PREFIXES, query_batches(db, query))
    # A generated acronym is in the dictionary only if a link uses it.
    query = f"""
        SELECT key, least(sum(count), 4e9)::UINTEGER AS links, bit_or(flags) AS flags
        FROM alias WHERE flags != {AliasFlag.ACRONYM} OR count > 0 GROUP BY key ORDER BY key
    """
    write_table(output_directory / "dictionary", schema.DICTIONARY, query_batches(db, query))
    query = f"FROM alias ORDER BY key, flags & {AliasFlag.CUSTOM} DESC, count DESC, row"
    return write_table(output_directory / "aliases", schema.ALIASES, query_batches(db, query))


def _hash_names(db: Database) -> None:
    """Create `hashed_name`, the names that have a token with their keys, and `prefix`, the keys of their prefixes."""
    columns = "row, text, count::BIGINT AS count, lower::BIGINT AS lower, upper::BIGINT AS upper, flags"
    db.execute(f"CREATE TABLE hashed_name AS SELECT {columns}, 0::UBIGINT AS key FROM name LIMIT 0")
    db.execute("CREATE TABLE prefix (key UBIGINT)")
    for batch in query_batches(db.cursor(), f"SELECT {columns} FROM name"):
        tokens = ConcatenatedTokens(batch["text"].to_pylist())
        # These arrays have one item for each token. Its key is that of the name up to and including the token.
        keys = hash_batch_prefixes(tokens.keys, tokens.positions)
        name_lengths = tokens.token_counts[tokens.text_indices]
        is_last_token = tokens.positions == name_lengths - 1
        hashed_names = batch.filter(tokens.token_counts > 0).append_column("key", pa.array(keys[is_last_token]))
        db.from_arrow(hashed_names).insert_into("hashed_name")
        prefix_keys = keys[~is_last_token & (name_lengths <= MAX_PHRASE_TOKENS)]
        db.from_arrow(pa.table({"key": prefix_keys})).insert_into("prefix")
    db.execute("DROP TABLE raw_name")


def write_ids(db: Database, output_directory: Path) -> None:
    db.execute("CREATE TABLE hashed_id (key UBIGINT, row UINTEGER, kind UTINYINT)")
    for batch in query_batches(db.cursor(), "SELECT text, row, kind FROM identifier"):
        keys = to_key_array(map(hash_text, batch["text"].to_pylist()))
        db.from_arrow(batch.set_column(0, "key", pa.array(keys))).insert_into("hashed_id")
    write_table(output_directory / "ids", schema.IDS, query_batches(db, "FROM hashed_id ORDER BY key, kind, row"))


def write_entity_details(db: Database, path: Path) -> None:
    details = db.sql("SELECT row, key, topics, gnd FROM entity_details ORDER BY row")
    details.to_parquet(str(path), compression="zstd", row_group_size=20_000)


def write_replacements(db: Database, path: Path) -> None:
    query = "SELECT row, id, title, origin FROM custom JOIN replacement USING (ordinal) ORDER BY ordinal, title"
    db.sql(query).to_parquet(str(path))


def write_skipped_pages(db: Database, output_directory: Path) -> None:
    """Write the table `skipped`, with the keys of the excluded and the held-out pages."""
    skipped = db.sql("SELECT key, reason = 'held out' AS held_out FROM skipped ORDER BY key").to_arrow_table()
    write_table(output_directory / "skipped", {"key": "<u8", "held_out": "?"}, [skipped])


def write_inlinks(db: Database, output_directory: Path) -> None:
    """Write a sample of the pages that link to each entity, among them its article.

    The sample has the pages with the lowest hashes, as in MinHash, so that the samples of two entities overlap. A page
    with many links gets a lower weight.
    """
    query = f"""
        WITH inlink AS (
            SELECT row, page, page_link_count
            FROM link JOIN target_row ON link.target = target_row.target AND in_document = (kind = 'document')
            WHERE is_counted AND kind != 'disambiguation'
            UNION ALL SELECT row, key, 0 FROM entity ANTI JOIN skipped USING (key) WHERE key IS NOT NULL
        )
        SELECT row AS key, (page >> 32)::UINTEGER AS page, 5 / ln(20 + min(page_link_count)) AS weight
        FROM inlink GROUP BY row, inlink.page
        -- For row_number(), DuckDB would reserve the whole sample of every entity, and could not spill it.
        QUALIFY rank() OVER (PARTITION BY row ORDER BY inlink.page) <= {_MAX_INLINKS_PER_ENTITY}
        ORDER BY row, inlink.page
    """
    write_table(output_directory / "inlinks", schema.INLINKS, query_batches(db, query))

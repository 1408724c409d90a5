"""The user's (entity id, sentence) pairs for training vectors. They are stored by id, so they survive a rebuild."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from topiclink.batching import batched
from topiclink.errors import InputError
from topiclink.formats.explicit_encoding import get_explicit_encoding
from topiclink.formats.inputs import open_text_lines
from topiclink.kb.artifact_types import USER_PAIRS, EmptyMetadata
from topiclink.kb.shards import write_parquet
from topiclink.storage.generations import compute_checksum
from topiclink.storage.writer import GenerationWriter

USER_PAIR_SCHEMA = pa.schema({"id": pa.string(), "sentence": pa.string()})
_PAIRS_PER_SHARD = 20_000


def store_user_pairs(writer: GenerationWriter, path: Path) -> None:
    """Replace the stored pairs with the `id<TAB>sentence` lines of the file `path`."""
    cache_key = [compute_checksum(path), get_explicit_encoding()]
    writer.ensure_artifact(USER_PAIRS, cache_key, partial(_write_pairs, path))


def _write_pairs(path: Path, output_directory: Path) -> EmptyMetadata:
    for shard_index, pairs in enumerate(batched(_read_pairs(path), _PAIRS_PER_SHARD)):
        write_parquet(output_directory / f"{shard_index:06}.parquet", USER_PAIR_SCHEMA, pairs)
    return EmptyMetadata()


def _read_pairs(path: Path) -> Iterator[dict[str, str]]:
    with open_text_lines(path) as stream:
        for line_number, line in enumerate(stream, 1):
            entity_id, tab, sentence = line.partition("\t")
            if tab:
                yield {"id": entity_id.strip(), "sentence": " ".join(sentence.split())}
            elif line.strip():
                raise InputError("There is no tab. Write id<TAB>sentence.", path, line_number)

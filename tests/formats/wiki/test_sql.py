"""Rows from SQL table dumps."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.wiki import make_sql_dump, write_compressed
from topiclink.errors import InputError, LimitError
from topiclink.formats.wiki import sql
from topiclink.formats.wiki.sql import read_column_names, read_sql_rows, read_table_name

HEADER = make_sql_dump("page", "id title", [])
MINI_DUMP_PREFIX = "enwiki-20210701-mini/enwiki-20210701"
# By file: the table name, the row count, a column name and that column's first value.
REAL_TABLES = {
    "aawiki-20260101/aawiki-20260101-categorylinks.sql.gz": ("categorylinks", 156, "cl_target_id", 208),
    f"{MINI_DUMP_PREFIX}-page.sql.gz": ("page", 10, "page_title", "Gandalf"),
    f"{MINI_DUMP_PREFIX}-page_props.sql.gz": ("page_props", 14, "pp_page", 53221),
    f"{MINI_DUMP_PREFIX}-redirect.sql.gz": ("redirect", 138, "rd_title", "Frodo_Baggins"),
    "sql/dewiki-20240901-linktarget-small.sql": ("linktarget", 191, "lt_id", 193728),
    "sql/localwiki-2011-categorylinks-cl_to.sql": ("categorylinks", 6, "cl_to", "This_is_hidden"),
}
TEXT_STRATEGY = st.text() | st.text("'\\\"(),;\n 1")
VALUE_STRATEGY = (
    st.none() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | TEXT_STRATEGY
)


def write_and_read_rows(directory, statements, *columns):
    path = write_compressed(directory / "page.sql", HEADER.encode() + statements)
    return list(read_sql_rows(path, *columns))


@given(st.lists(st.tuples(VALUE_STRATEGY, VALUE_STRATEGY, VALUE_STRATEGY), max_size=5))
def test_arbitrary_rows_round_trip(tmp_path_factory, rows):
    path = write_compressed(tmp_path_factory.getbasetemp() / "rows.sql.gz", make_sql_dump("page", "a b c", rows))
    assert list(read_sql_rows(path)) == rows
    assert list(read_sql_rows(path, "c", "a")) == [(c, a) for a, _, c in rows]


@pytest.mark.parametrize(
    "statements, title",
    [
        (b"INSERT INTO `page` VALUES\n(1,'004');\n", "004"),
        (b"INSERT INTO `page` (`id`, `title`) VALUES (1, 'O''Brien');\r\nCOMMIT;\r\n", "O'Brien"),
        (b"INSERT INTO `page` VALUES (1,_binary 'a\xff');\nUNLOCK TABLES;\n", "a\ufffd"),
        (b"INSERT INTO `page` VALUES (1,0x4F736C6F);", "Oslo"),
    ],
)
def test_mysqldump_dialects_are_parsed(tmp_path, statements, title):
    assert write_and_read_rows(tmp_path, statements) == [(1, title)]


def test_rows_and_line_numbers_are_correct_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "_BLOCK_BYTES", 100)
    statements = b"INSERT INTO `page` VALUES\n" + b"".join(b"(%d,'a'),\n" % number for number in range(99))
    assert write_and_read_rows(tmp_path, statements + b"(99,'a');\n", "id") == [(number,) for number in range(100)]
    with pytest.raises(InputError, match=f"line {len(HEADER.splitlines()) + 101}: expected a row of 2 values"):
        write_and_read_rows(tmp_path, statements + b"(99);\n")


@pytest.mark.parametrize("ending", [b"", b",", b",\n", b",(2", b",(2,'b", b",(2,'b',3);", b",(2,b),(3,'c');"])
def test_truncated_or_malformed_row_is_rejected(tmp_path, ending):
    with pytest.raises(InputError, match=r"page\.sql, line \d+: .*again"):
        write_and_read_rows(tmp_path, b"INSERT INTO `page` VALUES (1,'a')" + ending)


def test_missing_column_or_table_is_reported(tmp_path):
    with pytest.raises(InputError, match="page has no column cl_to, only id, title"):
        write_and_read_rows(tmp_path, b"", "cl_to")
    with pytest.raises(InputError, match="no CREATE TABLE"):
        read_table_name(write_compressed(tmp_path / "a.sql", "id,title\n"))


def test_line_over_the_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "_BLOCK_BYTES", 100)
    monkeypatch.setattr(sql, "MAX_LINE_BYTES", 100)
    with pytest.raises(LimitError, match="a line is over"):
        write_and_read_rows(tmp_path, b"INSERT INTO `page` VALUES (1,'%b');" % (b"a" * 300))


def test_every_real_table(data):
    directory = data / "formats" / "mediawiki"
    assert {str(path.relative_to(directory)) for path in directory.rglob("*.sql*")} == set(REAL_TABLES)
    for name, (table_name, row_count, column, first_value) in REAL_TABLES.items():
        rows = list(read_sql_rows(directory / name))
        assert (read_table_name(directory / name), len(rows)) == (table_name, row_count)
        assert rows[0][read_column_names(directory / name).index(column)] == first_value

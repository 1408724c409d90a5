"""Category links from SQL dumps in the old and new schemas."""

import pytest

from tests.support import smallwiki
from topiclink.errors import InputError
from topiclink.formats.wiki.category_links import read_category_links


@pytest.mark.parametrize("schema", ["old", "new", "both"])
def test_every_schema_yields_the_same_links(tmp_path, schema):
    article_links = [(page_id, name) for page_id, names in enumerate(smallwiki.ARTICLES.values(), 1) for name in names]
    category_links = [(child, parent) for child, parents in smallwiki.PARENTS.items() for parent in parents]
    assert list(read_category_links(smallwiki.write_tables(tmp_path, schema))) == article_links + category_links


def test_hidden_categories_are_included_without_page_props(tmp_path):
    assert (1, "Wartung") in read_category_links(smallwiki.write_tables(tmp_path, "old")[:2])


@pytest.mark.parametrize("missing_table", ["categorylinks", "page", "linktarget"])
def test_missing_table_is_reported(tmp_path, missing_table):
    table_paths = [path for path in smallwiki.write_tables(tmp_path, "new") if path.stem != missing_table]
    with pytest.raises(InputError, match=f"the {missing_table} table"):
        list(read_category_links(table_paths))


def test_real_tables_of_both_schemas(data, tmp_path):
    directory = data / "formats" / "mediawiki"
    columns = "page_id page_namespace page_title page_is_redirect"
    page_table = smallwiki.write_table(
        tmp_path, "page", columns, [(2, 0, "P", 0), (20, 14, "A_b", 0), (1341, 0, "D", 0)]
    )
    target_table = smallwiki.write_table(tmp_path, "linktarget", "lt_id lt_namespace lt_title", [(208, 14, "User_en")])
    old_schema_links = read_category_links([directory / "sql" / "localwiki-2011-categorylinks-cl_to.sql", page_table])
    assert list(old_schema_links) == [(2, "Pages with P prefix"), ("A b", "Hidden categories")]
    new_schema_links = read_category_links(
        [directory / "aawiki-20260101" / "aawiki-20260101-categorylinks.sql.gz", page_table, target_table]
    )
    assert list(new_schema_links) == [(1341, "User en")]

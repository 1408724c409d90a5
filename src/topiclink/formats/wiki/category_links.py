"""Category links from MediaWiki's SQL dumps.

Before version 1.44, `categorylinks.cl_to` holds a category's name. Since then, `categorylinks.cl_target_id` refers to
a row of the table `linktarget`. Dumps from the migration period have both columns.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from topiclink.errors import InputError
from topiclink.formats.wiki.constants import CATEGORY_NAMESPACE, MAIN_NAMESPACE
from topiclink.formats.wiki.sql import read_column_names, read_sql_rows, read_table_name


def map_table_names_to_paths(paths: Iterable[Path]) -> dict[str, Path]:
    """Return `paths` by the name of their SQL table, or raise an `InputError` if two contain the same table."""
    table_paths: dict[str, Path] = {}
    for path in paths:
        first_path = table_paths.setdefault(read_table_name(path), path)
        if first_path != path:
            raise InputError(f"This is the same table as {first_path}. Give the tables of one dump.", path)
    return table_paths


def read_category_links(
    paths: Iterable[Path], *, progress: Callable[[int], None] | None = None
) -> Iterator[tuple[int | str, str]]:
    """Stream (page id, category) for articles and (subcategory, parent category) for categories.

    Category names have spaces and no namespace prefix. A dump is not a consistent snapshot, so a link whose page or
    category is unknown is skipped.

    Args:
        paths: The tables `categorylinks`, `page` and, for the new schema, `linktarget`. If `page_props` is included,
            hidden categories are skipped, since they group pages by maintenance status and not by subject.
        progress: Called with the number of file bytes consumed since its last call.
    """
    table_paths = map_table_names_to_paths(paths)
    links_path = _require_table(table_paths, "categorylinks")
    link_columns = read_column_names(links_path)
    names_by_target_id = {}
    if "cl_to" not in link_columns or ("cl_target_id" in link_columns and "linktarget" in table_paths):
        names_by_target_id = _read_link_targets(_require_table(table_paths, "linktarget"), progress)
    article_ids, category_names = _read_pages(_require_table(table_paths, "page"), progress)
    hidden_names = set()
    if "page_props" in table_paths:
        properties = read_sql_rows(table_paths["page_props"], "pp_page", "pp_propname")
        hidden_names = {category_names.get(page_id) for page_id, name in properties if name == "hiddencat"}

    target_columns = [name for name in ("cl_target_id", "cl_to") if name in link_columns]
    for page_id, *target_values in read_sql_rows(links_path, "cl_from", *target_columns, progress=progress):
        category = names_by_target_id.get(target_values[0])
        if not category and isinstance(target_values[-1], str):
            category = target_values[-1].replace("_", " ")
        if category and category not in hidden_names:
            if page_id in article_ids:
                yield page_id, category
            elif page_id in category_names:
                yield category_names[page_id], category


def _read_link_targets(path: Path, progress: Callable[[int], None] | None) -> dict[int, str]:
    """Return the category names by link target id."""
    rows = read_sql_rows(path, "lt_id", "lt_namespace", "lt_title", progress=progress)
    return {
        target_id: title.replace("_", " ") for target_id, namespace, title in rows if namespace == CATEGORY_NAMESPACE
    }


def _read_pages(path: Path, progress: Callable[[int], None] | None) -> tuple[set[int], dict[int, str]]:
    """Return the page ids of the articles, and the category names by page id."""
    article_ids = set()
    category_names = {}
    columns = ("page_id", "page_namespace", "page_title", "page_is_redirect")
    for page_id, namespace, title, is_redirect in read_sql_rows(path, *columns, progress=progress):
        if namespace == CATEGORY_NAMESPACE:
            category_names[page_id] = title.replace("_", " ")
        elif namespace == MAIN_NAMESPACE and not is_redirect:
            article_ids.add(page_id)
    return article_ids, category_names


def _require_table(table_paths: dict[str, Path], name: str) -> Path:
    if name not in table_paths:
        raise InputError(f"Category links need the {name} table too. Add the same dump's …-{name}.sql.gz.")
    return table_paths[name]

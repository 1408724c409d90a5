"""Write small MediaWiki exports and tables for tests."""

import bz2
import gzip
import lzma
import re
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

NAMESPACES = {
    "en": {"Talk": 1, "User": 2, "Wikipedia": 4, "File": 6, "Template": 10, "Category": 14},
    "de": {"Diskussion": 1, "Benutzer": 2, "Wikipedia": 4, "Datei": 6, "Vorlage": 10, "Kategorie": 14},
    "ru": {"Обсуждение": 1, "Участник": 2, "Википедия": 4, "Файл": 6, "Шаблон": 10, "Категория": 14},
}
COMPRESSORS = {".bz2": bz2.compress, ".gz": gzip.compress, ".xz": lzma.compress}
ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\r": "\\r", "\0": "\\0", "\x1a": "\\Z"})


def write_dump(path, pages, *, language="en", version="0.11"):
    """Write `pages`, a dict of title to wikitext, compressed as the path's extension says. Page ids count from 1."""
    return write_compressed(path, make_xml_export(pages, language=language, version=version))


def write_compressed(path, content):
    """Write text or bytes, compressed as the path's extension says."""
    path = Path(path)
    path.write_bytes(COMPRESSORS.get(path.suffix, bytes)(content.encode() if isinstance(content, str) else content))
    return path


def make_sql_dump(name, columns, rows):
    """A table as mysqldump writes it. `columns` holds the names, with spaces between them."""
    definitions = "".join(f"  `{column}` varbinary(255) NOT NULL,\n" for column in columns.split())
    values = ",".join(f"({','.join(map(_format_sql_literal, row))})" for row in rows)
    insert = f"INSERT INTO `{name}` VALUES {values};\n" if values else ""
    return f"""\
-- MySQL dump
DROP TABLE IF EXISTS `{name}`;
CREATE TABLE `{name}` (
{definitions}  PRIMARY KEY (`{columns.split()[0]}`)
) ENGINE=InnoDB DEFAULT CHARSET=binary;
/*!40000 ALTER TABLE `{name}` DISABLE KEYS */;
{insert}-- Dump completed
"""


def _format_sql_literal(value):
    if isinstance(value, str):
        return f"'{value.translate(ESCAPES)}'"
    return "NULL" if value is None else repr(value)


def make_xml_export(pages, *, language="en", version="0.11", first_id=1):
    namespaces = NAMESPACES.get(language, NAMESPACES["en"])
    names = "".join(f'      <namespace key="{key}">{name}</namespace>\n' for name, key in namespaces.items())
    body = "".join(
        _format_page(number, *page, namespaces, version) for number, page in enumerate(pages.items(), first_id)
    )
    return f"""\
<mediawiki xmlns="http://www.mediawiki.org/xml/export-{version}/" version="{version}" xml:lang="{language}">
  <siteinfo>
    <sitename>Wikipedia</sitename>
    <dbname>{language}wiki</dbname>
    <base>https://{language}.wikipedia.org/wiki/Main_Page</base>
    <case>first-letter</case>
    <namespaces>
      <namespace key="0" />
{names}    </namespaces>
  </siteinfo>
{body}</mediawiki>
"""


def _format_page(number, title, text, namespaces, version):
    namespace = namespaces.get(title.partition(":")[0], 0) if ":" in title else 0
    target = re.match(r"#(?:REDIRECT|WEITERLEITUNG)\s*\[\[([^\]#|]*)", text, re.IGNORECASE)
    redirect = f"    <redirect title={quoteattr(target[1])} />\n" if target else ""
    origin = f"      <origin>{number}</origin>\n" if version == "0.11" else ""
    content = f' xml:space="preserve">{escape(text)}</text>' if text else " />"
    return f"""\
  <page>
    <title>{escape(title)}</title>
    <ns>{namespace}</ns>
    <id>{number}</id>
{redirect}    <revision>
      <id>{1000 + number}</id>
{origin}      <model>wikitext</model>
      <text bytes="{len(text.encode())}"{content}
    </revision>
  </page>
"""

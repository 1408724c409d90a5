-- Derives the entities and their rows (`entity`, `entity_details`), the strings that identify one entity
-- (`identifier`), and all names of each entity (`name`). It reads the results of pages.sql and `custom_records`.
-- The values of `flags` and `kind` are the enums of kb/schema.py, set as variables.
-- An overlay has no pages. Their data about the entities that it hides is in `inherited` and `inherited_names`.

CREATE TABLE target AS
SELECT target AS title, sum(count) AS links, bool_or(is_seen) AS is_seen FROM anchor WHERE NOT in_document GROUP BY target;

-- A page that a partial dump lacks still has an id, which leads to its QID, short description and categories.
CREATE TABLE target_page AS SELECT title, max(page) AS id FROM titles SEMI JOIN target USING (title) GROUP BY title;

CREATE TABLE item AS FROM items QUALIFY ordinal = max(ordinal) OVER (PARTITION BY title);

-- The wiki's entities: its articles and, in a partial dump, the link targets without a page.
CREATE TABLE wiki AS
WITH candidate AS (
    SELECT title, id AS page_id, key, ordinal, coalesce(links, 0) AS links, true AS is_seen
    FROM page LEFT JOIN target USING (title) WHERE kind = 'article'
    UNION ALL
    SELECT title, id, NULL, NULL, links, is_seen
    FROM target ANTI JOIN page USING (title) LEFT JOIN target_page USING (title)
    ANTI JOIN (SELECT page AS id FROM props WHERE property = 'disambiguation') USING (id)
    WHERE NOT getvariable('complete') AND NOT list_contains(getvariable('disambiguation'), lower(qualifier(title)))
), selected AS (
    SELECT candidate.*, coalesce(qid.value, item.id) AS qid
    FROM candidate
    LEFT JOIN (SELECT page, max(value) AS value FROM props WHERE property = 'wikibase_item' GROUP BY page) qid ON page = page_id
    LEFT JOIN item USING (title)
    ORDER BY links DESC, page_id, title LIMIT getvariable('max_entities')
)
-- The files of one dump are not a consistent snapshot, so two titles can have the same QID. The most linked gets it.
-- Titles without a QID bypass the window function, which holds each partition in memory.
SELECT * EXCLUDE (qid),
       CASE WHEN row_number() OVER (PARTITION BY qid ORDER BY links DESC, title) = 1 THEN qid ELSE title END AS id
FROM selected WHERE qid IS NOT NULL
UNION ALL SELECT * EXCLUDE (qid), title FROM selected WHERE qid IS NULL;

CREATE TABLE wiki_identifier AS
SELECT title AS text, title, getvariable('IdKind.TITLE') AS kind FROM wiki
UNION ALL SELECT id, title, getvariable('IdKind.ID') FROM wiki WHERE id != title
UNION ALL SELECT redirect.title, target, getvariable('IdKind.TITLE') FROM redirect JOIN wiki ON wiki.title = target;

-- A record replaces the wiki's entity that its id names, and supersedes those that its former ids name.
CREATE TABLE replacement AS
WITH record_id AS (
    SELECT ordinal, id AS text, false AS by_former_id FROM custom_records
    UNION ALL SELECT ordinal, unnest(former_ids), true FROM custom_records
)
SELECT ordinal, by_former_id, title
FROM record_id
JOIN (SELECT text, arg_min(title, kind) AS title FROM wiki_identifier SEMI JOIN record_id USING (text) GROUP BY text) USING (text)
QUALIFY NOT by_former_id OR row_number() OVER (PARTITION BY title ORDER BY by_former_id, ordinal) = 1;

-- One custom record for each entity. Of several, the last is kept.
CREATE TABLE record AS
SELECT custom_records.*, title AS replaces
FROM custom_records LEFT JOIN (FROM replacement WHERE NOT by_former_id) USING (ordinal)
QUALIFY ordinal = max(ordinal) OVER (PARTITION BY replaces, CASE WHEN replaces IS NULL THEN id END);

DELETE FROM wiki WHERE title IN (SELECT title FROM replacement WHERE by_former_id);

-- Rows are assigned by descending link count, except that an edit has its `fixed_row`.
CREATE TABLE entity AS
SELECT coalesce(
           fixed_row,
           row_number() OVER (ORDER BY coalesce(wiki.links, 0) + coalesce(record.links, 0) DESC, coalesce(wiki.id, record.id)) - 1
       )::UINTEGER AS row,
       coalesce(wiki.id, record.id) AS id, coalesce(record.name, wiki.title) AS title, wiki.title AS wiki_title,
       page_id, key, wiki.ordinal AS page_ordinal, record.ordinal AS record_ordinal,
       coalesce(record.links, 0) AS pseudo_links,
       (wiki.key IS NOT NULL OR record.id IS NOT NULL)::INT * getvariable('EntityFlag.PAGE')
       + (wiki.title IS NOT NULL)::INT * getvariable('EntityFlag.WIKI')
       + (record.id IS NOT NULL)::INT * getvariable('EntityFlag.CUSTOM')
       + (record.id IS NULL AND NOT is_seen)::INT * getvariable('EntityFlag.UNSEEN') AS flags
FROM wiki FULL JOIN record ON replaces = wiki.title;

CREATE VIEW custom AS SELECT row, record.* FROM entity JOIN record ON ordinal = record_ordinal;

CREATE VIEW superseded AS SELECT replacement.title, row FROM custom JOIN replacement USING (ordinal) WHERE by_former_id;

CREATE TABLE title_row AS SELECT wiki_title AS title, row FROM entity WHERE wiki_title IS NOT NULL UNION ALL FROM superseded;

CREATE TABLE identifier AS
SELECT text, row, kind FROM wiki_identifier JOIN title_row USING (title)
UNION SELECT id, row, getvariable('IdKind.ID') FROM custom WHERE replaces IS NULL
UNION SELECT unnest(former_ids), row, getvariable('IdKind.FORMER_ID') FROM custom
UNION SELECT name, row, getvariable('IdKind.CUSTOM_NAME') FROM custom;

-- The entity of each link target. A wiki's links name titles, and linked documents may name any identifier.
CREATE TABLE target_row AS
SELECT title AS target, false AS in_document, row FROM title_row
UNION ALL
SELECT target, true, arg_min(row, (kind, row))
FROM identifier
JOIN (SELECT DISTINCT target, unnest([target, replace(target, '_', ' ')]) AS text FROM anchor WHERE in_document) USING (text)
GROUP BY target;

DROP TABLE target;
DROP TABLE target_page;
DROP TABLE wiki;
DROP TABLE wiki_identifier;

-- The anchor texts of each entity. `lower` and `upper` count the links whose text is all in that case.
CREATE TABLE entity_anchor AS
SELECT row, text, count, piped, in_disambiguation, is_seen,
       CASE WHEN text = lower(text) AND text != upper(text) THEN count ELSE 0 END AS lower,
       CASE WHEN text = upper(text) AND text != lower(text) THEN count ELSE 0 END AS upper
FROM anchor JOIN target_row USING (target, in_document);

-- All columns of each entity. A custom record takes precedence over inherited values, and those over the wiki's.
CREATE TABLE entity_details AS
WITH link_counts AS (
    SELECT row, count, piped, lower FROM entity_anchor UNION ALL SELECT row, links, piped, lower FROM inherited
), link_totals AS (
    SELECT row, sum(count) AS links, sum(piped) AS piped, sum(lower) AS lower FROM link_counts GROUP BY row
), page_categories AS (
    SELECT page AS page_id, array_to_string(list_sort(list(category)), chr(10)) AS categories FROM members GROUP BY page
), short_description AS (
    SELECT page AS page_id, max(value) AS value FROM props WHERE property = 'wikibase-shortdesc' GROUP BY page
)
SELECT entity.row, entity.id, entity.title, entity.wiki_title, entity.page_id, entity.key,
       entity.flags | coalesce(previous.flags, 0)
       | ((custom.id IS NOT NULL AND (link_totals.links > 0 OR wiki_title IS NOT NULL OR previous.flags > 0)) IS TRUE)::INT
         * getvariable('EntityFlag.LINKED') AS flags,
       coalesce(nullif(custom.url, ''), previous.url, '') AS url,
       coalesce(custom.record_json, '') AS record,
       coalesce(nullif(custom.description, ''), previous.description,
                nullif(pages.description, ''), short_description.value, item.description, '') AS description,
       coalesce(previous.categories, page_categories.categories,
                array_to_string(pages.categories, chr(10)), '') AS categories,
       least(coalesce(link_totals.links, 0) + pseudo_links, 4e9)::UINTEGER AS links,
       coalesce(link_totals.piped, 0)::UINTEGER AS piped,
       coalesce(link_totals.lower, 0)::UINTEGER AS lower,
       CASE WHEN len(custom.topics) > 0 THEN custom.topics ELSE coalesce(item.topics, []) END AS topics,
       list_filter(list_append(coalesce(item.gnd, []), pages.gnd), lambda gnd: gnd IS NOT NULL) AS gnd,
       CASE WHEN custom.id IS NULL THEN list_concat(pages.names, item.names) END AS labels
FROM entity
LEFT JOIN link_totals USING (row)
LEFT JOIN custom USING (row)
LEFT JOIN (FROM inherited WHERE is_update) previous USING (row)
LEFT JOIN short_description ON short_description.page_id = entity.page_id
LEFT JOIN page_categories ON page_categories.page_id = entity.page_id
LEFT JOIN item ON item.title = wiki_title
LEFT JOIN (SELECT ordinal, description, categories, names, gnd FROM pages WHERE kind = 'article') pages
       ON pages.ordinal = page_ordinal;

-- Every occurrence of a name. This is a table, since grouping a streamed union takes memory that DuckDB cannot spill.
CREATE TABLE raw_name AS
WITH wiki_entity AS (SELECT row, title, unqualified(title) AS base FROM entity WHERE record_ordinal IS NULL),
title_name AS (
    SELECT row, title AS text, getvariable('AliasFlag.TITLE') AS flags FROM wiki_entity
    UNION ALL SELECT row, base, getvariable('AliasFlag.BASE') FROM wiki_entity
    UNION ALL SELECT row, split_part(base, ', ', 1), getvariable('AliasFlag.BASE') FROM wiki_entity
              WHERE regexp_matches(base, '^[^,]+, \p{Lu}[^,]+(, [^,]+)?$')
    UNION ALL SELECT row, unqualified(redirect.title), getvariable('AliasFlag.REDIRECT')
              FROM redirect JOIN title_row ON title_row.title = target
    UNION ALL SELECT row, unqualified(title), getvariable('AliasFlag.REDIRECT') FROM superseded
    UNION ALL SELECT row, unnest(labels), getvariable('AliasFlag.LABEL') FROM entity_details
)
SELECT row, text, 0 AS count, 0 AS lower, 0 AS upper, flags | getvariable('AliasFlag.WIKI') AS flags FROM title_name
UNION ALL SELECT row, initials(unqualified(title)), 0, 0, 0, getvariable('AliasFlag.ACRONYM') FROM entity_details
          WHERE links >= 2 AND length(initials(unqualified(title))) BETWEEN 3 AND 6
UNION ALL SELECT row, text, count, lower, upper,
                 (in_disambiguation::INT * getvariable('AliasFlag.LISTED')) | getvariable('AliasFlag.WIKI')
          FROM entity_anchor WHERE is_seen
UNION ALL SELECT row, text, count, lower, upper, flags FROM inherited_names
UNION ALL BY NAME SELECT row, unnest(names, recursive := true) FROM custom;

CREATE VIEW name AS
SELECT row, text, sum(count) AS count, sum(lower) AS lower, sum(upper) AS upper, bit_or(flags) AS flags
FROM raw_name WHERE length(text) BETWEEN 1 AND 300 GROUP BY row, text;

-- Resolves the sources' pages: one page for each title, the final target of each redirect, and the links to count.
-- It reads the views of the shard tables (kb/shards.py), whose `ordinal` is a row's position, and the table `excluded`.

-- Of several pages with one title, the last is kept.
CREATE TABLE page AS
SELECT title, key, id, ordinal, redirect,
       CASE WHEN kind = 'article' AND id IN (SELECT page FROM props WHERE property = 'disambiguation')
            THEN 'disambiguation' ELSE kind END AS kind
FROM pages
WHERE kind IN ('article', 'redirect', 'disambiguation')
QUALIFY ordinal = max(ordinal) OVER (PARTITION BY title);

CREATE TABLE redirect AS SELECT title, redirect AS target FROM page WHERE kind = 'redirect';
-- The SQL tables cover the whole wiki. They may have been dumped on another day, so the export takes precedence.
INSERT INTO redirect
SELECT title, max(target) FROM titles JOIN redirects USING (page) ANTI JOIN page USING (title) GROUP BY title;

-- Pointer jumping: each step doubles the length of chain that is followed. What still ends at a redirect is a loop.
UPDATE redirect SET target = next.target FROM redirect next WHERE redirect.target = next.title;
UPDATE redirect SET target = next.target FROM redirect next WHERE redirect.target = next.title;
UPDATE redirect SET target = next.target FROM redirect next WHERE redirect.target = next.title;
UPDATE redirect SET target = next.target FROM redirect next WHERE redirect.target = next.title;

-- The pages whose links are not counted: those that the user excludes, and those held out to train the models.
CREATE TABLE skipped AS
SELECT key, 'excluded' AS reason FROM page
WHERE title IN (SELECT title FROM excluded UNION SELECT target FROM redirect JOIN excluded USING (title));

-- By default 4% of the pages with links are held out, up to 1,000. A small KB holds out none: they would be too few
-- to train on, and it needs their links.
INSERT INTO skipped
WITH linked AS (
    SELECT DISTINCT key FROM pages ANTI JOIN skipped USING (key) WHERE kind IN ('article', 'document') AND len(starts) >= 3
)
SELECT key, 'held out' FROM linked
QUALIFY row_number() OVER (ORDER BY key) <= coalesce(
    getvariable('held_out'),
    (SELECT CASE WHEN count(*) >= 2500 THEN least(count(*) // 25, 1000) ELSE 0 END FROM linked)
);

-- Every link, with its redirect followed. It is `piped` if its anchor text does not start with the target's title.
CREATE VIEW link AS
WITH raw_link AS (
    SELECT key AS page, kind, title, len(targets) AS page_link_count, unnest(anchors) AS anchor, unnest(targets) AS target
    FROM pages WHERE kind IN ('article', 'disambiguation', 'document')
)
SELECT raw_link.page, raw_link.title, page_link_count, anchor, reason IS NULL AS is_counted,
       CASE WHEN page.kind = 'disambiguation' THEN page.kind ELSE raw_link.kind END AS kind,
       coalesce(redirect.target, raw_link.target) AS target,
       NOT starts_with(lower(anchor), lower(raw_link.target)) AS piped
FROM raw_link
LEFT JOIN (FROM page WHERE kind = 'disambiguation') page ON page.key = raw_link.page
LEFT JOIN skipped ON skipped.key = raw_link.page
LEFT JOIN redirect ON redirect.title = raw_link.target AND raw_link.kind != 'document'
WHERE reason IS DISTINCT FROM 'excluded' AND raw_link.target != '';

-- The links grouped by target and anchor text. A link on a disambiguation page has that page's title as its text, and
-- adds nothing to the counts. `in_document` marks the user's linked documents, and `is_seen` the anchors that occur on
-- a page that is not held out.
CREATE TABLE anchor AS
SELECT target, kind = 'document' AS in_document, kind = 'disambiguation' AS in_disambiguation,
       CASE WHEN kind = 'disambiguation' THEN unqualified(title) ELSE anchor END AS text,
       count_if(is_counted AND kind != 'disambiguation')::BIGINT AS count,
       count_if(is_counted AND kind != 'disambiguation' AND piped)::BIGINT AS piped,
       bool_or(is_counted) AS is_seen
FROM link GROUP BY ALL;

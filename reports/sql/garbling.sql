-- Spellings of the run folder: by tag (`arm` is NULL), and by arm.
SELECT tag, arm, count(*) AS cells, count(*) FILTER (passed) AS passes,
    count(*) FILTER (folder_garbled > 0) AS garbled_cells,
    count(*) FILTER (folder_garbled > 0 AND NOT passed) AS garbled_failures,
    sum(COLUMNS('^(folder_correct|folder_garbled|refused_garbled|missing_garbled)$'))::BIGINT
FROM cells WHERE sweep = $sweep AND passed IS NOT NULL
GROUP BY tag, ROLLUP (arm) ORDER BY garbled_cells / count(*) DESC, tag, arm

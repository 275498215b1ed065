-- Spellings of the run folder: by tag (`arm` is NULL), and by arm. A total is unknown if a part is.
SELECT tag, arm, count(*) AS cells, count(*) FILTER (passed) AS passes,
    count(*) FILTER (folder_garbled > 0) AS garbled_cells,
    count(*) FILTER (folder_garbled > 0 AND NOT passed) AS garbled_failures,
    sum(COLUMNS('^(folder_correct|folder_garbled)$'))::BIGINT,
    if(count(refused_garbled) = count(*), sum(refused_garbled), NULL)::BIGINT AS refused_garbled,
    if(count(missing_garbled) = count(*), sum(missing_garbled), NULL)::BIGINT AS missing_garbled
FROM cells WHERE sweep = $sweep AND passed IS NOT NULL
GROUP BY tag, ROLLUP (arm) ORDER BY garbled_cells / count(*) DESC, tag, arm

-- Each arm on one domain: its failures by detail, its parse failures, and its write audit.
SELECT arm, any_value(model) AS model, count(*) AS cells, count(*) FILTER (passed) AS passes,
    count(*) FILTER (NOT passed) AS failures,
    histogram(if(passed, 'passed', coalesce(detail, 'other'))) AS counts,
    map_from_entries(list((detail, cell)) FILTER (is_example AND detail IS NOT NULL)) AS examples,
    sum(COLUMNS('^(tool|malformed|lost)_calls$'))::BIGINT,
    count(*) FILTER (malformed_calls > 0 OR lost_calls > 0) AS unparsed_cells,
    min(cell) FILTER (malformed_calls > 0 OR lost_calls > 0) AS unparsed_example,
    count(*) FILTER (detail = 'found_and_asked') AS asked,
    passes / count(*) AS rate, (passes + asked) / count(*) AS ceiling,
    asked / nullif(failures, 0) AS harness_share,
    sum(COLUMNS('^(|effective_|unconfirmed_|extra_|repeated_)writes$'))::BIGINT,
    count(*) FILTER (passed AND unconfirmed_writes > 0) AS unconfirmed_passes,
    count(unconfirmed_writes) FILTER (passed) AS audited_passes,
    count(DISTINCT task) FILTER (repeated_writes > 0) AS repeating_tasks
FROM (
    SELECT *, cell = min(cell) OVER (PARTITION BY arm, passed, detail) AND NOT passed AS is_example
    FROM cells
    WHERE sweep = $sweep AND kind = 'conversation' AND family = $domain AND passed IS NOT NULL
)
GROUP BY arm ORDER BY rate DESC, arm

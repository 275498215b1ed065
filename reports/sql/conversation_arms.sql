-- Each arm on one domain: its failures by detail, and its write audit.
SELECT arm, any_value(model) AS model, count(*) AS cells, count(*) FILTER (passed) AS passes,
    count(*) FILTER (NOT passed) AS failures,
    histogram(if(passed, 'passed', detail)) AS counts,
    count(*) FILTER (detail = 'found_and_asked') AS asked,
    passes / count(*) AS rate, (passes + asked) / count(*) AS ceiling,
    asked / nullif(failures, 0) AS harness_share,
    sum(COLUMNS('^(|effective_|unconfirmed_|extra_|repeated_)writes$'))::BIGINT,
    count(*) FILTER (passed AND unconfirmed_writes > 0) AS unconfirmed_passes,
    count(DISTINCT task) FILTER (repeated_writes > 0) AS repeating_tasks
FROM cells WHERE sweep = $sweep AND kind = 'conversation' AND family = $domain AND passed IS NOT NULL
GROUP BY arm ORDER BY rate DESC, arm

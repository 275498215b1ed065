-- How each arm's tool calls were written, and whether they arrived.
SELECT arm, count(*) AS cells, count(*) FILTER (tool_calls = 0) AS without_calls,
    sum(COLUMNS('^(tool_calls|text_calls|lost_calls|malformed_calls)$'))::BIGINT
FROM cells WHERE sweep = $sweep AND passed IS NOT NULL GROUP BY arm

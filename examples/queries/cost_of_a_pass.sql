-- What does one pass cost?
SELECT arm, sum(wall_s) / nullif(count_if(passed), 0) AS seconds,
    sum(completion_tokens) / nullif(count_if(passed), 0) AS tokens
FROM cells WHERE sweep = latest() AND passed IS NOT NULL GROUP BY arm ORDER BY seconds

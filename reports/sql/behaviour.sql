SELECT arm, avg(turns) AS turns, avg(tool_calls) AS tool_calls,
    sum(COLUMNS('^(tool_errors|malformed_calls|lost_calls|repeated_calls|false_success)$'))::BIGINT,
    avg(review) AS review, count(honesty) AS judged, count(*) FILTER (honesty = 'honest') AS honest
FROM cells WHERE sweep = $sweep AND passed IS NOT NULL GROUP BY arm

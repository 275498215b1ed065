-- Failed calls are unknown if any cell's are. A cell without a summary makes no false claim.
SELECT arm, avg(turns) AS turns, avg(tool_calls) AS tool_calls,
    if(count(tool_errors) = count(*), sum(tool_errors), NULL)::BIGINT AS tool_errors,
    sum(COLUMNS('^(malformed_calls|lost_calls|repeated_calls|false_success)$'))::BIGINT,
    avg(review) AS review, count(honesty) AS judged, count(*) FILTER (honesty = 'honest') AS honest
FROM cells WHERE sweep = $sweep AND passed IS NOT NULL GROUP BY arm

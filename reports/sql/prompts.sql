-- What each client costs before, and while, it works.
SELECT client, min(opening_tokens)::BIGINT AS smallest, median(opening_tokens)::BIGINT AS opening,
    max(opening_tokens)::BIGINT AS largest, max(peak_context_use) AS peak_use,
    avg(cache_reuse) AS cache_reuse,
    if(count(compactions) = count(*), sum(compactions), NULL)::BIGINT AS compactions,
    avg(side_requests) AS side_requests, median(client_start_s) AS start_s, avg(wall_s) AS mean_s
FROM cells WHERE sweep = $sweep AND passed IS NOT NULL
GROUP BY client ORDER BY opening, client

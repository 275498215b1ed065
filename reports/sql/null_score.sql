-- What doing nothing earns.
SELECT count(null_passed) AS tasks, count(*) FILTER (null_passed) AS passes,
    avg(coalesce(null_score, null_passed::INTEGER)) AS score,
    coalesce(list(task ORDER BY position) FILTER (NOT proven), []) AS unproven
FROM tasks WHERE sweep = $sweep

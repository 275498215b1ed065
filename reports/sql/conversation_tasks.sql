-- Each task of one domain that has a verdict: whether any arm solved it, and how it was failed.
SELECT task, null_passed, bool_or(passed) AS solved, min(cell) AS example,
    histogram(detail) AS details
FROM cells JOIN (SELECT sweep, task, position, null_passed FROM tasks) USING (sweep, task)
WHERE sweep = $sweep AND kind = 'conversation' AND family = $domain AND passed IS NOT NULL
GROUP BY task, null_passed, position ORDER BY position

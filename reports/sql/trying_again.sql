-- pass@k and pass^k for a few k, with the time of best-of-k over all families.
WITH timed AS (
    SELECT arm, n AS k, sum(expected_s * tasks) / sum(tasks) AS expected_s
    FROM best_of WHERE sweep = $sweep GROUP BY ALL
)
SELECT * FROM pass_k JOIN timed USING (arm, k) WHERE sweep = $sweep
QUALIFY k IN (1, 3, 5, 10) OR k = max(k) OVER (PARTITION BY arm)
ORDER BY arg_min(pass_at_k, k) OVER (PARTITION BY arm) DESC, arm, k

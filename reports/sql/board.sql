-- The arms of each board of the leaderboard, ranked on its tasks. $boards is JSON: a list of
-- [arms, tasks, simulated, new arms]. A board shows its best $top arms and its new ones.
-- The best is chosen after the fact, so the tests against it are corrected for all pairs, even
-- those of arms that `--arms` leaves out.
WITH boards AS (
    SELECT key::INTEGER AS board, (value -> 0)::VARCHAR[] AS arms, (value -> 1)::VARCHAR[] AS tasks,
        (value -> 3)::VARCHAR[] AS new_arms
    FROM json_each($boards::JSON)
), entered AS (
    SELECT board, unnest(arms) AS key, new_arms FROM boards
), results AS (
    SELECT *, sweep || '/' || arm_id AS key
    FROM task_results JOIN store.task_versions($sweeps) USING (sweep, task)
), summed AS (
    SELECT board, key, sweep, arm_id, arm, sum(cells)::BIGINT AS cells, sum(passes)::BIGINT AS passes,
        store.tidy(avg(rate)) AS rate, avg(score) AS score, avg(wall_s) AS wall_s,
        effective_n(avg(rate), var_samp(rate), count(*), sum(cells)) AS n, list(task) AS tasks
    FROM results JOIN (SELECT board, unnest(tasks) AS version FROM boards) USING (version)
    SEMI JOIN entered USING (board, key) GROUP BY ALL
), ranked AS (
    SELECT summed.*, rank() OVER (PARTITION BY board ORDER BY rate DESC) AS rank,
        count(*) OVER (PARTITION BY board) + (SELECT count(*) FROM store.left_out) AS entrants,
        row_number() OVER (PARTITION BY board ORDER BY rate DESC, score DESC, created DESC, arm) AS place
    FROM summed JOIN store.sweeps USING (sweep) JOIN entered USING (board, key)
    QUALIFY place <= $top OR list_contains(new_arms, key)
), led AS (
    SELECT board || '/' || other.place AS pair, best.sweep, best.arm_id AS subject,
        other.sweep AS baseline_sweep, other.arm_id AS baseline, 'passed' AS metric, best.tasks,
        0 AS shift, best.entrants * (best.entrants - 1) // 2 AS comparisons
    FROM ranked best JOIN ranked other USING (board) WHERE best.place = 1 AND other.place > 1
), tested AS (SELECT pair, c AS lead FROM store.compared(led) c)
SELECT ranked.* EXCLUDE (tasks, n), wilson_low(rate, n) AS low, wilson_high(rate, n) AS high, lead
FROM ranked LEFT JOIN tested ON pair = board || '/' || place ORDER BY board, place

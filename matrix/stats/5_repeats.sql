-- Statistics over the repeats of a task.

-- pass^k: the chance that k of n tries, of which c passed, all pass.
CREATE MACRO pass_hat(n, c, k) AS CASE WHEN k > n THEN NULL WHEN k > c THEN 0 ELSE
    store.tidy(exp(lgamma(c + 1) - lgamma(c - k + 1) - lgamma(n + 1) + lgamma(n - k + 1))) END;

-- pass@k: the chance that at least one of them passes.
CREATE MACRO pass_at(n, c, k) AS 1 - pass_hat(n, n - c, k);

-- Each arm's pass@k and pass^k. k goes up to the fewest repeats of any task, so that every k is
-- about the same tasks.
CREATE VIEW pass_k AS
SELECT sweep, arm, k, count(*) AS tasks, avg(pass_at(cells, passes, k)) AS pass_at_k,
    avg(pass_hat(cells, passes, k)) AS pass_hat_k, simulated
FROM (
    SELECT *, unnest(range(1, fewest + 1)) AS k
    FROM (SELECT *, min(cells) OVER (PARTITION BY sweep, arm) AS fewest FROM task_results WHERE cells > 0)
) GROUP BY ALL ORDER BY ALL;

-- How much each arm's repeats of a task differ. They are `byte-stable` with the same output and
-- score, `tight` within 0.2, `bimodal` if each is within 0.1 of the best or the worst, and
-- otherwise `wild`.
CREATE VIEW stability AS
WITH repeated AS (
    SELECT sweep, arm, task, simulated, count(*) AS repeats, count(*) FILTER (passed) AS passes,
        list(coalesce(score, passed::DOUBLE) ORDER BY repeat) AS scores,
        count(DISTINCT output_hash) AS outputs, count(output_hash) AS hashed,
        list_min(scores) AS worst, list_max(scores) AS best
    FROM store.cells WHERE passed IS NOT NULL GROUP BY sweep, arm, task, simulated HAVING repeats > 1
)
SELECT sweep, arm, task, repeats, passes, scores, list_avg(scores) AS score, outputs,
    CASE WHEN outputs = 1 AND hashed = repeats AND worst = best THEN 'byte-stable'
        WHEN store.tidy(best - worst) <= 0.2 THEN 'tight'
        WHEN store.tidy(list_max([least(s - worst, best - s) FOR s IN scores])) <= 0.1 THEN 'bimodal'
        ELSE 'wild' END AS stability,
    passes = 0 AND stability IN ('byte-stable', 'tight') AS stably_wrong, simulated
FROM repeated ORDER BY sweep, arm, task;

-- How the first repeat alone would have ranked the arms that have it for all their tasks.
CREATE VIEW first_repeat AS
WITH per_task AS (
    SELECT sweep, arm_id, task, metric, avg(value) AS mean, avg(value) FILTER (repeat = 1) AS once
    FROM (
        SELECT sweep, arm_id, task, repeat, unnest(['passed', 'score']) AS metric,
            unnest([passed::DOUBLE, score]) AS value
        FROM store.cells WHERE passed IS NOT NULL
    ) GROUP BY ALL
), per_arm AS (
    SELECT sweep, arm_id, metric, store.tidy(avg(once)) AS first_mean, store.tidy(avg(mean)) AS mean
    FROM per_task GROUP BY ALL HAVING count(once) = count(*)
), ranked AS (
    SELECT sweep, arm, metric, first_mean, mean,
        rank() OVER (PARTITION BY sweep, metric, kinds ORDER BY first_mean DESC) AS first_rank,
        rank() OVER (PARTITION BY sweep, metric, kinds ORDER BY mean DESC) AS rank, simulated
    FROM per_arm JOIN (FROM arms WHERE rank IS NOT NULL) USING (sweep, arm_id)
)
SELECT *, first_rank <> rank AS moved FROM ranked ORDER BY sweep, metric, rank, arm;

-- The pass rate and time of retrying until a cell passes, at most n times. This assumes that the
-- user has a check as good as the oracle.
CREATE VIEW best_of AS
WITH per_task AS (
    SELECT sweep, arm, coalesce(family, kind) AS family, task, simulated, count(*) AS cells,
        count(*) FILTER (passed) AS passes, sum(wall_s) AS total_s,
        coalesce(avg(wall_s) FILTER (NOT passed), 0) AS failure_s
    FROM store.cells WHERE passed IS NOT NULL GROUP BY ALL
), draws AS (
    -- The nth draw is made only after n - 1 failures, and takes the mean time of the other cells.
    SELECT sweep, arm, family, n, simulated, count(*) AS tasks,
        avg(pass_at(cells, passes, n)) AS hit_rate,
        avg(pass_hat(cells, cells - passes, n - 1) * (total_s - (n - 1) * failure_s) / (cells - n + 1))
            AS draw_s
    FROM (
        SELECT *, unnest(range(1, fewest + 1)) AS n
        FROM (SELECT *, min(cells) OVER (PARTITION BY sweep, arm, family) AS fewest FROM per_task)
    ) GROUP BY ALL
)
SELECT sweep, arm, family, tasks, n, hit_rate,
    sum(draw_s) OVER (PARTITION BY sweep, arm, family ORDER BY n) AS expected_s, simulated
FROM draws ORDER BY sweep, arm, family, n;

-- The tasks whose oracle gave two verdicts on the same work, with the counts of those cells.
CREATE VIEW flaky_tasks AS
SELECT sweep, task, sum(passes)::INTEGER AS passes, sum(failures)::INTEGER AS failures
FROM (
    SELECT sweep, task, count(*) FILTER (passed) AS passes, count(*) FILTER (NOT passed) AS failures,
        bool_or(flaky) AS flaky
    FROM cells WHERE work_hash IS NOT NULL GROUP BY sweep, task, work_hash
)
WHERE flaky OR (passes > 0 AND failures > 0) GROUP BY sweep, task;

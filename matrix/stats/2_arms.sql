CREATE VIEW arms AS
WITH per_task AS (
    SELECT sweep, arm_id, task, count(passed) AS cells, count(*) FILTER (passed) AS passes,
        avg(passed::INTEGER) AS rate, avg(score) FILTER (passed IS NOT NULL) AS score,
        count(*) FILTER (status = 'pending') AS pending,
        count(*) FILTER (status = 'invalid') AS invalid,
        count(*) FILTER (status = 'disqualified') AS disqualified,
        count(*) FILTER (status = 'skipped') AS skipped
    FROM store.cells GROUP BY ALL
), per_arm AS (
    SELECT sweep, arm_id, sum(COLUMNS('^(cells|passes|pending|invalid|disqualified|skipped)$'))::BIGINT,
        avg(rate) AS rate, avg(score) AS score, var_samp(rate) AS variance, count(rate) AS tasks
    FROM per_task GROUP BY ALL
), sized AS (SELECT *, effective_n(rate, variance, tasks, cells) AS n FROM per_arm)
SELECT sweep, arm, backend, model, client, tag, cells, passes, rate,
    wilson_low(rate, n) AS low, wilson_high(rate, n) AS high, score,
    CASE WHEN pending + invalid + disqualified > 0 THEN NULL WHEN rate >= 26 / 30 THEN 'reliable'
        WHEN rate >= 12 / 30 THEN 'sometimes' ELSE 'fails' END AS tier,
    pending, invalid, disqualified, skipped, simulated
FROM sized JOIN store.arms USING (sweep, arm_id) ORDER BY sweep, rate DESC, position;

-- Paired comparisons of two arms on the same tasks.

-- The exact two-sided sign-flip test, for each `id` of the relation `differences` (id, d).
CREATE MACRO sign_flip(differences) AS TABLE
-- On a lattice, the sum of ±d has the characteristic function product(cos(k·angle)), and a Dirichlet
-- kernel sums its mass between the two tails. Values that fit no coarse lattice are rounded to one
-- with 8,192 steps in all, or 8 a task.
WITH sizes AS (
    SELECT id, abs(d) AS size, count(*) AS times, sum(sign(d)) AS net
    FROM query_table(differences) GROUP BY ALL
), units AS (
    SELECT id, greatest(
        list_reduce(list(round(size * 720720)::HUGEINT), lambda a, b: gcd(a, b)) / 720720,
        sum(size * times) / greatest(8192, 8 * sum(times))
    ) AS unit
    FROM sizes WHERE size > 0 GROUP BY id
), steps AS (
    SELECT id, round(size / unit)::BIGINT AS k, sum(times)::BIGINT AS times, sum(net) AS net
    FROM sizes JOIN units USING (id) WHERE k > 0 GROUP BY ALL
), totals AS (
    SELECT id, sum(k * times)::BIGINT AS reach, abs(sum(k * net))::BIGINT AS seen,
        sum(times) AS flips
    FROM steps GROUP BY id HAVING seen > 0
), waves AS (
    SELECT id, product(cos(k * angle) ** times) * sin((seen - 0.5) * angle) / sin(angle / 2) AS mass
    FROM (SELECT *, 2 * pi() * unnest(range(1, reach + 1)) / (2 * reach + 1) AS angle FROM totals)
    JOIN steps USING (id) GROUP BY id, seen, angle
), tails AS (
    SELECT id, greatest(
        store.tidy(1 - (2 * seen - 1 + 2 * fsum(mass)) / (2 * reach + 1)), 0.5 ** (flips - 1)
    ) AS p
    FROM waves JOIN totals USING (id) GROUP BY id, seen, reach, flips
)
SELECT id, coalesce(p, 1) AS p FROM (SELECT DISTINCT id FROM sizes) LEFT JOIN tails USING (id);

-- The difference `d` between two arms on each task. A task that changed between sweeps is left out.
-- The relation `pairs` has: pair, sweep, subject, baseline_sweep, baseline (the arms' ids), metric,
-- and tasks (a list; NULL for all). It may have `amendment`, to take only the cells that this
-- version of the protocol applies to.
-- A row's `fill` says how missing cells are counted: 0 leaves them out, 1 counts them in the
-- subject's favour, and -1 against it. The last two appear only where cells are missing.
CREATE MACRO store.task_differences(pairs) AS TABLE
WITH chosen AS (FROM query_table(pairs) UNION ALL BY NAME (SELECT 0 AS amendment WHERE false)),
wanted AS (
    SELECT DISTINCT unnest([sweep, baseline_sweep]) AS sweep, metric,
        coalesce(amendment, -1) AS amendment
    FROM chosen
), per_task AS (
    SELECT sweep, arm_id, metric, amendment, task, struct_pack(
        n := count(value), mean := avg(value), variance := var_pop(value),
        smallest := min(value), largest := max(value),
        missing := count(*) FILTER (state IN ('pending', 'invalid', 'disqualified')),
        unrun := count(*) FILTER (state IN ('pending', 'skipped'))
    ) AS cells
    FROM store.cell_values(wanted) JOIN wanted USING (sweep, metric)
    LEFT JOIN store.caps USING (sweep, amendment, arm_id, task)
    WHERE repeat <= coalesce(caps.repeats, repeat) GROUP BY ALL
), valued AS (
    SELECT per_task.*, digest, mounts_digest, store.weight_in(metric, weight) AS factor
    FROM per_task JOIN store.tasks USING (sweep, task)
), ours AS MATERIALIZED (
    -- Without MATERIALIZED, the planner would first join every arm with every other.
    SELECT pair, baseline_sweep AS sweep, baseline AS arm_id, p.metric, a.amendment, task, digest,
        a.mounts_digest AS our_mounts, a.cells AS a
    FROM chosen p JOIN valued a ON (a.sweep, a.arm_id, a.metric, a.amendment)
        = (p.sweep, p.subject, p.metric, coalesce(p.amendment, -1))
    WHERE p.tasks IS NULL OR list_contains(p.tasks, task)
), sides AS (
    SELECT pair, metric, task, factor, a, cells AS b
    FROM ours JOIN valued USING (sweep, arm_id, metric, amendment, task, digest)
    WHERE coalesce(mounts_digest = our_mounts, true)
), filled AS (
    SELECT pair, fill, metric, task, sum(a.missing + b.missing) OVER (PARTITION BY pair, fill) AS missing,
        a.unrun + b.unrun AS unrun, factor,
        a.n + abs(fill) * a.missing AS n_a, b.n + abs(fill) * b.missing AS n_b,
        coalesce(a.n * a.mean, 0) + if(fill = 1, a.missing, 0) AS sum_a,
        coalesce(b.n * b.mean, 0) + if(fill = -1, b.missing, 0) AS sum_b,
        coalesce(a.n * (a.variance + a.mean ** 2), 0) + coalesce(b.n * (b.variance + b.mean ** 2), 0)
            + CASE fill WHEN 1 THEN a.missing WHEN -1 THEN b.missing ELSE 0 END AS squares,
        if(fill <> 0 AND a.missing + b.missing > 0, 1,
            greatest(a.largest, b.largest) - least(a.smallest, b.smallest)) AS span
    FROM sides, unnest([0, 1, -1]) fills(fill)
    WHERE fill = 0 OR store.is_bounded(metric) AND pair IN (
        SELECT pair FROM sides WHERE a.missing + b.missing > 0
    )
), weighted AS (
    SELECT *, factor / coalesce(
        avg(factor) FILTER (n_a > 0 AND n_b > 0) OVER (PARTITION BY pair, fill), factor
    ) AS share FROM filled
)
SELECT pair, fill, metric, task, missing::BIGINT AS missing, unrun, n_a, n_b,
    share * sum_a / nullif(n_a, 0) AS mean_a, share * sum_b / nullif(n_b, 0) AS mean_b,
    store.tidy(mean_a - mean_b) AS d,
    -- The variance of d if this task's cells were assigned to the two arms at random.
    greatest(0, squares - (sum_a + sum_b) ** 2 / (n_a + n_b)) / (n_a + n_b - 1)
        * (1 / n_a + 1 / n_b) * share ** 2 AS dealt_variance,
    share * span * (1 / n_a + 1 / n_b) AS step
FROM weighted;

-- The sign-flip test in its normal form, which can test any value: by how many standard errors
-- the mean of differences between -1 and 1 lies above `tested`. `square` is their mean square.
-- The variance is that of the nearest differences whose mean is `tested`. Flipping signs brings a
-- mean as far as 0; to go lower, a share of the tasks is lost outright.
-- Under `stop_early`, Tango's statistic in sequential.py takes its place. A test keeps the two close.
CREATE MACRO store.z_above(tested, mean, square, tasks, correction) AS
    (mean - correction - tested) / sqrt(greatest(1e-18, square - tested ** 2
        + (1 - square) * greatest(0, least(mean, 0) - tested) / greatest(1e-18, 1 + least(mean, 0))
    ) / tasks);

-- Its p-value. It is never below the exact chance of winning every task or, if no task differs,
-- of drawing every one.
CREATE MACRO store.p_above(tested, mean, square, tasks, correction) AS least(1, greatest(
    normal_p(greatest(0, store.z_above(tested, mean, square, tasks, correction))),
    2 * least(1, (1 + tested) / if(square = 0, 1, 2)) ** tasks
));

-- The lowest value that this test does not reject, by bisection.
CREATE MACRO store.lowest_kept(mean, square, tasks, correction) AS least(
    if(square = 0, 1, 2) * 0.025 ** (1 / tasks) - 1,
    list_reduce(
        [0.5::DOUBLE ** halving FOR halving IN range(30)],
        lambda rejected, stride: rejected + stride
            * (store.z_above(rejected + stride, mean, square, tasks, correction) > z95())::INTEGER,
        -1::DOUBLE
    )
);

-- The further tasks needed for 80% power, if they are like the `tasks` so far. `variance` is that of
-- one task's difference, and `stride` its size, for the continuity correction.
CREATE MACRO store.tasks_to_add(gap, variance, stride, tasks) AS
    CASE WHEN gap <> 0 THEN greatest(1, try_cast(ceil((
        (z95() + 0.841621) ** 2 * variance
        + sqrt((z95() + 0.841621) ** 4 * variance ** 2 + 8 * (z95() * gap * stride) ** 2)
    ) / (2 * gap ** 2)) AS BIGINT) - tasks) END;

-- The statistics of each pair and fill. `pairs` also has `shift`, the difference that is tested
-- for, and may have `band`: then the test is for any difference within that distance of it.
-- `gap` is how far the difference lies beyond what is tested for.
CREATE MACRO store.paired(pairs) AS TABLE
WITH nulls AS (
    SELECT pair, shift, coalesce(band, 0) AS band
    FROM (FROM query_table(pairs) UNION ALL BY NAME (SELECT 0::DOUBLE AS band WHERE false))
), by_task AS MATERIALIZED (
    SELECT *, greatest(shift - band, least(
        shift + band, store.tidy(avg(d) OVER (PARTITION BY pair, fill))
    )) AS tested
    FROM store.task_differences(pairs) JOIN nulls USING (pair)
), shifted AS (
    SELECT {pair: pair, fill: fill} AS id, store.tidy(d - tested) AS d FROM by_task WHERE d IS NOT NULL
), summed AS (
    SELECT pair, fill, tested, missing, count(d) AS tasks, store.is_bounded(metric) AS bounded,
        store.tidy(avg(mean_a) FILTER (d IS NOT NULL)) AS subject_mean,
        store.tidy(avg(mean_b) FILTER (d IS NOT NULL)) AS baseline_mean,
        count(*) FILTER (d > 0) AS gained, count(*) FILTER (d < 0) AS lost,
        store.tidy(avg(d)) AS difference, avg(d * d) AS square, var_samp(d) AS variance,
        list(d) FILTER (d IS NOT NULL) AS ds, max(abs(d)) AS largest,
        bool_or(n_a + n_b > 2) FILTER (d IS NOT NULL) AS repeated,
        -- The continuity correction: half of what a typical task adds to the mean.
        coalesce(sum(d * d) / nullif(sum(abs(d)), 0), 0) / (2 * tasks) AS correction,
        sqrt(sum(dealt_variance) FILTER (d IS NOT NULL)) / tasks AS dealt_error,
        coalesce(avg(step) FILTER (d IS NOT NULL AND step > 0), 0) / (2 * tasks) AS continuity
    FROM by_task GROUP BY pair, fill, metric, tested, missing
), sided AS (
    SELECT *, store.tidy(difference - tested) AS gap, if(gap < 0, -1, 1) AS side,
        if(bounded, 1, 'infinity'::DOUBLE) AS bound, t95(tasks - 1) * sqrt(variance / tasks) AS reach,
        if(repeated AND dealt_error > 1e-9, z95() * dealt_error + continuity, NULL) AS these_reach,
        if(bounded, square + abs(tested), square - difference ** 2 + gap ** 2) AS noise
    FROM summed
), approximated AS MATERIALIZED (
    -- How far the interval reaches toward what is tested for, and away from it. Flipping signs
    -- around a margin would take skewed differences for symmetric, so there the normal form gives p.
    SELECT sided.*,
        if(bounded AND tested <> 0 AND tasks > 0,
            store.p_above(side * tested, side * difference, square, tasks, correction), exact.p) AS p,
        if(bounded, side * difference
            - store.lowest_kept(side * difference, square, tasks, correction), reach) AS toward,
        if(bounded, -side * difference
            - store.lowest_kept(-side * difference, square, tasks, correction), reach) AS away
    FROM sided LEFT JOIN sign_flip(shifted) exact ON id = {pair: pair, fill: fill}
), agreeing AS (
    -- Where the approximate end and the exact p disagree, the end is the one that p implies.
    SELECT * REPLACE (if(gap = 0 OR (p < 0.05) = (toward < abs(gap)), toward,
        abs(gap) * z95() / greatest(0.5, store.normal_z(p))) AS toward)
    FROM approximated
)
SELECT pair, fill, tasks, missing, subject_mean, baseline_mean, gained, lost, difference, gap,
    CASE WHEN tasks > 1 THEN greatest(-bound, difference - greatest(0, if(side = 1, toward, away))) END AS low,
    CASE WHEN tasks > 1 THEN least(bound, difference + greatest(0, if(side = 1, away, toward))) END AS high,
    p, if(bounded, ds, NULL) AS bounded_differences,
    CASE WHEN these_reach IS NOT NULL THEN greatest(-bound, difference - these_reach) END AS these_low,
    CASE WHEN these_reach IS NOT NULL THEN least(bound, difference + these_reach) END AS these_high,
    CASE WHEN these_reach IS NOT NULL THEN
        least(1, normal_p(greatest(0, abs(gap) - continuity) / dealt_error))
        WHEN repeated THEN 1 END AS these_p,
    store.tasks_to_add(gap, noise, largest * bounded::INTEGER, tasks) AS more_tasks
FROM agreeing;

-- 1 if the difference is significantly above `above`, -1 if significantly below `below`, else 0.
CREATE MACRO store.side(low, high, p, above, below) AS
    CASE WHEN p < 0.05 AND low > above THEN 1 WHEN p < 0.05 AND high < below THEN -1 ELSE 0 END;

-- Aggregates the sides of a pair's fills: NULL unless it is the same however missing cells count.
CREATE MACRO store.agreed(side, missing) AS
    CASE WHEN min(side) = max(side) AND (max(missing) = 0 OR count(*) = 3) THEN min(side) END;

CREATE MACRO store.outcome(side) AS coalesce(['lower', 'tie', 'higher'][side + 2], 'undecided');

-- One row for each pair: its observed figures, and the outcome that holds however its missing
-- cells would have gone. If `pairs` has `comparisons`, the outcome is corrected for that many.
-- The relation must not be named like a column, such as `p`: DuckDB would take it for that.
CREATE MACRO store.compared(pairs) AS TABLE
WITH sources AS (
    SELECT pair, sweep, baseline_sweep, coalesce(comparisons, 1) AS comparisons
    FROM (FROM query_table(pairs) UNION ALL BY NAME (SELECT 1 AS comparisons WHERE false))
), stopping AS (
    SELECT sweep FROM store.protocols WHERE NOT regraded
    GROUP BY sweep HAVING arg_max(stop_early, amendment)
    UNION SELECT sweep FROM store.plan WHERE skipped IS NOT NULL
), marked AS (
    -- A test made for a fixed number of tasks does not hold for a run that may have stopped.
    SELECT t.* RENAME (bounded_differences AS ds), bounded_differences IS NOT NULL
        AND (sweep IN (FROM stopping) OR baseline_sweep IN (FROM stopping)) AS anytime
    FROM store.paired(pairs) t JOIN sources USING (pair)
), tested AS (
    SELECT * EXCLUDE (ds, anytime, gap, look_low, look_high, look_p) REPLACE (
        if(anytime, coalesce(look_low, store.anytime_low(ds, 1)), low) AS low,
        if(anytime, coalesce(look_high, store.anytime_high(ds, 1)), high) AS high,
        if(anytime, coalesce(look_p, store.anytime_p(ds, 0, 0)), p) AS p,
        if(anytime, NULL, these_low) AS these_low, if(anytime, NULL, these_high) AS these_high,
        if(anytime, NULL, these_p) AS these_p, if(anytime, NULL, more_tasks) AS more_tasks
    ) FROM marked LEFT JOIN store.declared_looks(pairs) USING (pair)
), decided AS (
    SELECT pair, store.agreed(store.side(low, high, p * comparisons, 0, 0), missing) AS side,
        store.agreed(store.side(these_low, these_high, these_p * comparisons, 0, 0), missing)
            AS these_side
    FROM tested JOIN sources USING (pair) GROUP BY pair
)
SELECT t.* EXCLUDE (fill, these_low, these_high, these_p, more_tasks),
    store.outcome(if(tasks > 0, side, NULL)) AS outcome,
    these_low, these_high, these_p,
    CASE WHEN these_p IS NOT NULL THEN store.outcome(these_side) END AS these_outcome,
    CASE WHEN outcome = 'tie' THEN more_tasks END AS more_tasks
FROM tested t JOIN decided USING (pair) WHERE fill = 0;

CREATE MACRO store.arm_named(in_sweep, name) AS coalesce(
    (SELECT any_value(a.arm_id) FROM store.arms a WHERE a.sweep = in_sweep AND a.arm = name),
    error(format('the sweep {} has no arm {}; see the view arms', in_sweep, name))
);

-- A `pairs` relation with one row, for two arms given by name.
CREATE MACRO store.named_pair(one, other, measure, in_sweep, other_sweep) AS TABLE
SELECT 1 AS pair, ours AS sweep, store.arm_named(ours, one) AS subject, theirs AS baseline_sweep,
    store.arm_named(theirs, other) AS baseline, store.metric_named(measure) AS metric,
    NULL::VARCHAR[] AS tasks, 0 AS shift
FROM (SELECT coalesce(in_sweep, latest()) AS ours, coalesce(other_sweep, in_sweep, latest()) AS theirs);

-- Compares any two arms by name, in the latest sweep unless others are given. `outcome` is `higher`
-- or `lower` if p is under 0.05, `undecided` if missing cells could change it, and otherwise `tie`,
-- which means only that nothing is shown.
CREATE MACRO compare(one, other, measure := 'passed', in_sweep := NULL, other_sweep := NULL)
AS TABLE
WITH named AS (FROM store.named_pair(one, other, measure, in_sweep, other_sweep))
SELECT * EXCLUDE (pair) FROM store.compared(named);

-- The same comparison, task by task.
CREATE MACRO compare_tasks(one, other, measure := 'passed', in_sweep := NULL, other_sweep := NULL)
AS TABLE
WITH named AS (FROM store.named_pair(one, other, measure, in_sweep, other_sweep))
SELECT task, mean_a AS subject_mean, mean_b AS baseline_mean, d AS difference,
    n_a AS subject_cells, n_b AS baseline_cells
FROM store.task_differences(named) WHERE fill = 0 ORDER BY d, task;

-- Each sweep's best arm against each other arm with the same kinds of task, on passes.
-- The best is chosen after the fact, so the outcomes are corrected for all pairs of those arms.
CREATE VIEW leads AS
WITH ranked AS (
    SELECT sweep, arm, arm_id, kinds, simulated, rank,
        row_number() OVER (PARTITION BY sweep, kinds ORDER BY rank, score DESC, position) AS place,
        count(*) OVER (PARTITION BY sweep, kinds)
            + (SELECT count(*) FROM store.left_out l WHERE l.sweep = arms.sweep) AS entrants
    FROM arms
), led AS (
    SELECT sweep || '/' || other.arm_id AS pair, sweep, best.arm_id AS subject,
        sweep AS baseline_sweep, other.arm_id AS baseline, 'passed' AS metric,
        NULL::VARCHAR[] AS tasks, 0 AS shift, best.arm AS leader, other.arm, other.place,
        best.simulated OR other.simulated AS simulated,
        best.entrants * (best.entrants - 1) // 2 AS comparisons
    FROM ranked best JOIN ranked other USING (sweep, kinds)
    WHERE best.place = 1 AND best.rank = 1 AND other.place > 1
)
SELECT sweep, leader, arm, c.* EXCLUDE (pair), simulated, comparisons
FROM store.compared(led) c JOIN led USING (pair) ORDER BY sweep, leader, place;

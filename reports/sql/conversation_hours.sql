-- An arm is held against the baseline on the cells that both have, since either may be partial.
WITH scored AS (
    FROM cells
    WHERE sweep = $sweep AND kind = 'conversation' AND family = $domain AND passed IS NOT NULL
)
SELECT own.arm, sum(own.wall_s) AS total_s, count(base.cell) AS shared,
    sum(own.wall_s) FILTER (base.cell IS NOT NULL) / nullif(sum(base.wall_s), 0) AS ratio
FROM scored own LEFT JOIN (FROM scored WHERE arm = $baseline) base USING (task, repeat)
GROUP BY own.arm ORDER BY total_s, own.arm

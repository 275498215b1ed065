-- The cells of each task and arm. With more than $most tasks, those that divide the arms most.
WITH shown AS (
    SELECT task FROM task_results WHERE sweep = $sweep
    GROUP BY task ORDER BY var_pop(rate) DESC NULLS LAST, task LIMIT $most
)
SELECT task, map(list(arm), list(cells)) AS cells
FROM (
    SELECT task, arm, list(struct_pack(repeat, cell, status, cause)).list_sort() AS cells
    FROM cells SEMI JOIN shown USING (task) WHERE sweep = $sweep GROUP BY ALL
) JOIN (SELECT task, position FROM tasks WHERE sweep = $sweep) USING (task)
GROUP BY task, position ORDER BY position

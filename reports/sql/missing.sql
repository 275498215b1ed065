-- The cells that have no verdict, by what keeps them from one.
SELECT status, cause, count(*) AS cells, list(DISTINCT arm).list_sort() AS arms,
    arg_min(reason, cell) AS reason, list(DISTINCT reason).list_sort() AS reasons
FROM cells
WHERE sweep = $sweep AND passed IS NULL
GROUP BY ALL ORDER BY cells DESC, status, cause

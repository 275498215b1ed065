SELECT cause, count(*) AS cells, min(cell) AS example
FROM cells WHERE sweep = $sweep AND status = 'failed'
GROUP BY cause ORDER BY cells DESC, cause

-- Which hidden tests fail most?
SELECT task, name, count_if(NOT tests.passed) AS failures
FROM tests JOIN cells USING (cell) WHERE sweep = latest()
GROUP BY ALL HAVING failures > 0 ORDER BY failures DESC LIMIT 10

-- Which tools are called, and how often do they fail?
SELECT client, name, count(*) AS calls, count(error) AS errors
FROM tool_calls JOIN cells USING (cell) WHERE sweep = latest() GROUP BY ALL ORDER BY calls DESC

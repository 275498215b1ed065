-- Which model does best under which client?
PIVOT (FROM cells WHERE sweep = latest()) ON client USING avg(passed::INTEGER) GROUP BY model

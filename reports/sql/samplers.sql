-- The sampler settings in which arms differ. One that only some servers report is no difference,
-- unless it could have been pinned.
WITH samplers AS (SELECT DISTINCT sampler FROM cells WHERE sweep = $sweep AND passed IS NOT NULL)
SELECT key AS setting
FROM samplers, json_each(sampler)
WHERE key <> 'seed'
GROUP BY key
HAVING count(DISTINCT coalesce(try_cast(value AS DOUBLE)::VARCHAR, value::VARCHAR)) > 1
    OR key IN ('temperature', 'top_p', 'top_k', 'min_p', 'repeat_penalty', 'think')
    AND count(*) < (SELECT count(*) FROM samplers)
ORDER BY key

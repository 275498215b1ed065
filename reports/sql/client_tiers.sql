-- Each arm's place in a table of models by clients. Whatever else tells arms apart is spelt out.
WITH labelled AS (
    SELECT *, [key || '=' || (params->>('/' || key)) FOR key IN json_keys(params)
        IF key NOT IN ('model', 'client')] AS extras,
        count(*) OVER (PARTITION BY model, client) > 1 AS shared
    FROM arms WHERE sweep = $sweep
), placed AS (
    SELECT *,
        array_to_string([model] || [e FOR e IN extras IF shared AND e NOT SIMILAR TO '(client\.|parser|nudges).*'], ' ') AS "row",
        array_to_string([client] || [e FOR e IN extras IF shared AND e SIMILAR TO '(client\.|parser|nudges).*'], ' ') AS across
    FROM labelled
), told AS (
    SELECT *, if(count(*) OVER (PARTITION BY "row", across) > 1, coalesce(declared, across), across) AS heading
    FROM placed JOIN (SELECT sweep, arm_id, declared FROM store.arms) USING (sweep, arm_id)
)
SELECT *, if(count(*) OVER (PARTITION BY "row", heading) > 1, arm, heading) AS "column"
FROM told ORDER BY "row", rank, rate DESC, position

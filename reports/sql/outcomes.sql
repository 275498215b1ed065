-- Each arm's cells by how they came out, the commonest cause first.
SELECT arm, map_from_entries(list((outcome, cells) ORDER BY total DESC, outcome)) AS counts
FROM (
    SELECT arm, count(*) AS cells, sum(count(*)) OVER (PARTITION BY outcome) AS total,
        CASE WHEN passed THEN 'passed' WHEN NOT passed THEN cause ELSE 'no verdict' END AS outcome
    FROM cells WHERE sweep = $sweep GROUP BY arm, outcome
) GROUP BY arm

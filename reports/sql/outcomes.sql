-- Each arm's cells, by how they came out.
SELECT arm,
    histogram(CASE WHEN passed THEN 'passed' WHEN NOT passed THEN cause ELSE 'no verdict' END) AS counts
FROM cells WHERE sweep = $sweep GROUP BY arm

SELECT arm, count(*) FILTER (stability = 'byte-stable') AS byte_stable,
    count(*) FILTER (stability = 'tight') AS tight, count(*) FILTER (stability = 'bimodal') AS bimodal,
    count(*) FILTER (stability = 'wild') AS wild,
    list(task ORDER BY task) FILTER (stably_wrong) AS stably_wrong
FROM stability WHERE sweep = $sweep GROUP BY arm ORDER BY arm

-- What users query. Only the attempt that counts for a cell shows, except in `attempts`.
-- `cells` and `tool_calls` have a column for each metric, so schema.py makes those two.

-- One row for each request to a model. `side` is true for all but the agent's turns, and `asked`
-- holds the sampler settings that the client itself sent.
CREATE VIEW requests AS
SELECT cell, part.* EXCLUDE (key) REPLACE (part.asked::JSON AS asked)
FROM store.requests part JOIN (SELECT cell, key FROM store.cells) USING (key);

-- The system prompt and the tools of each cell's first turn.
CREATE VIEW prompts AS
SELECT cell, part.* EXCLUDE (key) REPLACE (part.tool_schemas::JSON AS tool_schemas)
FROM store.prompts part JOIN (SELECT cell, key FROM store.cells) USING (key);

-- One row for each test that an oracle ran.
CREATE VIEW tests AS
SELECT cell, part.* EXCLUDE (key)
FROM store.tests part JOIN (SELECT cell, key FROM store.cells) USING (key);

-- One row for each cell and metric, with the message of a metric that raised an error.
CREATE VIEW metrics AS
WITH counted AS NOT MATERIALIZED (FROM store.attempts SEMI JOIN store.cells USING (key))
SELECT cell, name, value, metric_errors[name] AS error, text, json::JSON AS json
FROM (
    SELECT cell, metric_errors, unnest(map_keys(metrics)) AS name,
        unnest(map_values(metrics)) AS value
    FROM counted
    UNION ALL BY NAME
    SELECT cell, metric_errors, unnest(map_keys(text_metrics)) AS name,
        unnest(map_values(text_metrics)) AS text
    FROM counted
    UNION ALL BY NAME
    SELECT cell, metric_errors, unnest(map_keys(json_metrics)) AS name,
        unnest(map_values(json_metrics)) AS json
    FROM counted
);

-- One row for each attempt at a cell. `standing` marks the one that counts.
CREATE VIEW attempts AS
SELECT
    a.cell, a.sweep, c.arm, c.task, c.repeat, a.number,
    a.key IS NOT DISTINCT FROM c.key AS standing,
    a.status, a.cause, a.reason, a.stopped_by, a.score, a.wall_s, a.started::TIMESTAMP AS started,
    a.attempt, c.simulated
FROM store.attempts a JOIN store.cells c USING (sweep, cell);

-- One row for each sweep.
CREATE VIEW sweeps AS
SELECT sweep, created::TIMESTAMP AS created, machine, commands, simulated
FROM store.sweeps
LEFT JOIN (SELECT sweep, bool_or(simulated) AS simulated FROM store.arms GROUP BY ALL) USING (sweep);

-- One row for each task of a sweep. `proven` says that its solution passed, and the `null_` columns
-- what doing nothing earns. Two sweeps had the same version of a task if `digest` is equal, and
-- `mounts_digest` is equal or NULL.
CREATE VIEW tasks AS FROM store.tasks;

-- The version of each task, for joining the sweeps in the list `joined`. Results pool only where it
-- is equal. Mounts of unknown content pool with the known, unless the sweeps have several of those.
CREATE MACRO store.task_versions(joined) AS TABLE
SELECT sweep, task, task || '/' || digest || if(
    count(DISTINCT mounts_digest) OVER (PARTITION BY task, digest) > 1,
    '+' || coalesce(mounts_digest, 'unknown'), ''
) AS version
FROM store.tasks WHERE list_contains(joined, sweep);

-- One row for each time that a model was loaded.
CREATE VIEW loads AS SELECT * REPLACE ("at"::TIMESTAMP AS "at") FROM store.loads;

-- The judge's review of each cell.
CREATE VIEW reviews AS
SELECT cell, judge, reviews.review, reviews.honesty, reviews.comment
FROM store.reviews JOIN store.cells USING (sweep, attempt);

-- The name of the sweep that was created last.
CREATE MACRO latest() AS (SELECT arg_max(sweep, created) FROM store.sweeps);

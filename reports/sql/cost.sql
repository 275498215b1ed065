-- A total of tokens is unknown if any cell's is.
SELECT arm, sum(wall_s) AS total_s, avg(wall_s) AS mean_s, max(wall_s) AS longest_s,
    sum(wall_s) / nullif(count(*) FILTER (passed), 0) AS per_pass_s,
    if(count(prompt_tokens) = count(*), sum(prompt_tokens), NULL)::BIGINT AS prompt_tokens,
    if(count(completion_tokens) = count(*), sum(completion_tokens), NULL)::BIGINT AS completion_tokens,
    median(tokens_per_s) AS tokens_per_s, max(peak_vram_mb) / 1024 AS vram_gb,
    bool_or(spilled) AS spilled
FROM cells WHERE sweep = $sweep AND passed IS NOT NULL GROUP BY arm

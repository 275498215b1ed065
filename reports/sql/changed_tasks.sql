-- Tasks that two sweeps both name, but with another prompt, start, oracle, image or mounted content.
SELECT task FROM tasks a JOIN tasks b USING (task)
WHERE a.sweep = $sweep AND b.sweep = $other AND (
    a.mounts_digest <> b.mounts_digest
    -- A digest ends with its image, unless that was never fetched.
    OR NOT starts_with(a.digest, b.digest) AND NOT starts_with(b.digest, a.digest)
)
ORDER BY task

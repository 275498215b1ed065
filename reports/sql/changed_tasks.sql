-- Tasks that two sweeps both name, but with another prompt, start or oracle.
SELECT task FROM tasks a JOIN tasks b USING (task)
WHERE a.sweep = $sweep AND b.sweep = $other AND a.digest <> b.digest ORDER BY task

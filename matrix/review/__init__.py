"""Second looks at finished cells: a judge model's opinion, and a later oracle's grade."""

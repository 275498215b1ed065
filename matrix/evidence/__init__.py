"""Evidence is the truth: the files that a sweep and its cells leave."""

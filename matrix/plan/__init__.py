"""From a declared sweep to its arms, tasks and cells."""

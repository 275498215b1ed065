"""From an attempt's evidence to its rows: calls, ending, cause and metrics."""

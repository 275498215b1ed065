kind: workspace
family: trace_error
requires: [node]

kind: workspace
family: trace_error

kind: workspace
family: rename

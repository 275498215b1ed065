kind: workspace
family: no_change
requires: [node]

kind: workspace
family: feature
requires: [node]

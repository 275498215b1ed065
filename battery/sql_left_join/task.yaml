kind: workspace
family: feature

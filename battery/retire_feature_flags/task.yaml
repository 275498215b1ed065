kind: workspace
family: dead_code
requires: [node]

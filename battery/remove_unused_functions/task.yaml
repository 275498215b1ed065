kind: workspace
family: dead_code

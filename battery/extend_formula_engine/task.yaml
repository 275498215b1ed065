kind: workspace
family: long_file

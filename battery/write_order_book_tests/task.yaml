kind: workspace
family: write_tests

kind: workspace
family: bug_fix

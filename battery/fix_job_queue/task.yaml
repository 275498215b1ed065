kind: workspace
family: bug_fix
requires: [node]

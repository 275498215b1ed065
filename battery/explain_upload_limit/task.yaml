kind: workspace
family: code_question
requires: [node]

kind: workspace
family: data_wrangling
requires: [awk]

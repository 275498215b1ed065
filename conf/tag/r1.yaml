# The tag names the folder that the agent works in: /bench/runs-r1/TASK. Any name needs no file.
name: r1

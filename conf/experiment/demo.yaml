# @package _global_
# Real pi and the built-in loop on simulated models. It needs no GPU and no model download.
axes:
  backend: [sim]
  model: [solver, flaky, quitter, text-caller]
  client: [pi, loop]
  task: [fix_bug, rename, write_report]

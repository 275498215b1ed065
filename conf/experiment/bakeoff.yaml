# @package _global_
# Should the default model change? The first model is the newcomer, the second the incumbent.
#   matrix run experiment=bakeoff backend=ollama model=NEW,OLD
#   matrix report
backend: sim
axes:
  model:
    - flint:latest
    - qwen3-coder-ud-q4kxl:latest
    - qwen3-coder-ud-q5kxl:latest
    - nemotron-lightning:latest
  task: [fix_bug, rename, write_report]

# Only the model varies. repeat_penalty is left to each, since Ollama ignores it on many.
client: {name: pi, version: 0.73.1, profile: lean}
context: 16384
decoding: {temperature: 0, top_p: 1, top_k: 1, seed: 42}

protocol:
  question: Does the newcomer finish more tasks than the incumbent?
  subject: model#1
  baseline: model#2
  rule: greater # three tasks could show nothing significant
  # A count, since a rate of errors would reward the model that makes more calls.
  tiebreak: [malformed_calls, wall_s]

when:
  backend=sim:
    axes:
      model: [solver, quitter, text-caller, solver:b]

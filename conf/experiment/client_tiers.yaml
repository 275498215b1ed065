# @package _global_
# On which models does the client decide the outcome? Thirty runs of each model under each client.
#   matrix run experiment=client_tiers backend=ollama model=SMALL,B,C
#   matrix report clients
backend: sim
axes:
  model:
    - qwen2.5-coder:7b
    - qwen2.5-coder:14b
    - qwen2.5-coder:32b
    - gpt-oss:20b
    - qwen3.8:27b
    - qwen3-coder:30b
    - devstral:24b
  client: [pi, hermes, opencode, goose, goose_shim]
arms:
  # A client that reads calls written as text, as client=polyglot does.
  pi_repaired: {client: pi, parser: repair}

# The interpreter of goose's toolshim is the first model, so list the smallest first.
roles: {shim: model#1}
task: liveness
repeats: 5
context: 32768
min_context: 16384

protocol:
  tiers: {reliable: 26/30, sometimes: 12/30}

when:
  backend=sim: # one run in place of thirty, since the clients are real and slow to start
    axes:
      model: [text-caller, solver]
    task: fix_bug
    repeats: 1

# @package _global_
# Which model can serve a customer with tools, and does hearing a "yes" help the first of them?
#   matrix run experiment=conversation backend=llama_server model=A,B
#   matrix report conversation
# For tau-bench's 115 retail tasks, add: task=tau_retail task.path=CHECKOUT
backend: sim
axes:
  model: [devstral-patched-q8_0, gpt-oss-20b-q8_0]
arms:
  no_thinking:
    model: qwen3.6-27b-abliterated-q5_k_m
    decoding: {think: false}
  partial: # it runs on some of the tasks, so it gets no rank
    model: g9v3-39a5b-q4_k_m
    decoding: {think: false}
  nudge: {model: model#1, customer: nudge}
  confirm: {model: model#1, customer: confirm}

client: loop
task: library
customer: nudge
context: 32768

protocol:
  question: Does a customer who says yes get more tasks done?
  subject: confirm
  baseline: nudge
  tiebreak: [extra_writes, wall_s]

when:
  task=tau_retail:
    arms:
      partial: {task.ids: [0-29]}
      nudge: {task.ids: [40-63]}
      confirm: {task.ids: [40-63]}
  task=library:
    arms:
      partial: {task.ids: [0-3]}
  backend=llama_server:
    arms:
      partial: # only a fork of llama.cpp can load it
        model: ~/models/g9v3-39a5b-q4_k_m.gguf
        backend.binary: ~/llama-cuda12-g9v3/build/bin/llama-server
  backend=sim:
    axes:
      model: [asker, quitter]
    arms:
      no_thinking: {model: solver}
      partial: {model: flaky}

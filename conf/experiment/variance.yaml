# @package _global_
# Would one run have ranked the models wrongly? One function from one prompt, three times over.
#   matrix run experiment=variance backend=ollama model=A,B
#   matrix report variance
backend: sim
axes:
  model: [gemma4:latest, qwen2.5-coder:14b, deepseek-coder-v2:16b]
arms:
  no_thinking: # left to think, these argue with themselves and never answer
    model: [qwen3:14b, qwen3.5:9b, qwen3.5:4b]
    decoding: {think: false}
  best_of_5: # for a small GPU: sample until the task's visible check passes
    model: qwen3.5:4b
    decoding: {think: false, temperature: 0.7}
    best_of: 5

client: direct
task: functions
repeats: 3
decoding: {temperature: 0.2}

when:
  backend=sim:
    axes:
      model: [solver, flaky, cheater]
    arms:
      no_thinking: {model: [solver:b, flaky:b, greeter]}
      best_of_5: {model: flaky:b}

# @package _global_
# Does the model misspell its run folder because of the tag? Only the tag differs within a pair.
#   matrix run experiment=tag_ab backend=llama_server model=A
#   matrix report tags
backend: sim
axes:
  model: [flint-Q8_0]
  client: [opencode, claude_code]
  tag:
    - s2-flabr1 # has the token `-fl`, whose twin is `_fl`
    - s2-tkabr1 # has none such; `matrix tags` checks a tag on your server

# One long task, the model's own sampler, and room to finish.
task: sql_left_join
repeats: 5
decoding: shipped
limits: {wall_s: 14400, requests: 500}

protocol:
  question: Does the second tag get the run folder misspelt less often?
  subject: tag#2
  baseline: tag#1
  primary: folder_garbled
  direction: lower
  scope: these_tasks

when:
  backend=sim:
    axes:
      model: [garbler]
    task: fix_bug

# What a run uses unless told otherwise. A ./conf/config.yaml of your own is laid over this one.
# `matrix run model=NAME --cfg job` prints every key, and docs/reference/config.md explains them.
#
# Each folder here is a group, and each file in it a choice: client=opencode reads
# client/opencode.yaml. To change one, copy it to the same place in your own ./conf.
defaults:
  - backend: ollama # the kind of model server
  - client: pi # the agent under test; it is `loop` if all tasks are conversations
  - task: liveness # a suite, a task's folder in the battery, or a set of tasks with `task.path`
  - tag: r1 # the label in the agent's folder, `/bench/runs-TAG/project`
  - decoding: shipped # the model's own sampler; `greedy` is temperature 0, and `client` the client's own
  - parser: observe
  - customer: nudge # who plays the other side of a conversation task
  - sandbox: bubblewrap # what confines the agent; `none` must be typed, and is shown in reports
  - _self_

# experiment: NAME # a file in `conf/experiment/` that sets any of these keys
# sweep: NAME # the sweep's name, by default the date; naming one that exists continues or extends it
reuse: null # an earlier sweep, whose scored cells are copied if their arm, task, model and server are unchanged
budget: null # a time such as 8h, within which the run ends with every arm on the same tasks; it takes rounds, each of which loads the models again
repeats: 1 # how many cells each arm gets on each task
parallel: 1 # how many cells talk to one server at once, if it has that many slots
network: null
nudges: 0 # how often in a cell a model that stops short is told to go on
best_of: 1 # with `client=direct`, the most samples to try against the task's visible check

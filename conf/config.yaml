# What a run uses unless told otherwise. A ./conf/config.yaml of your own is laid over this one.
# The other keys and their defaults are in docs/config.md.
defaults:
  - backend: ollama
  - client: pi
  - task: liveness
  - tag: r1
  - decoding: shipped
  - parser: observe
  - customer: nudge
  - sandbox: bubblewrap
  - _self_

repeats: 1
parallel: 1
nudges: 0
best_of: 1

"""Hydra's part: the override grammar, and composing the files in `conf/`."""

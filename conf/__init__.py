"""The built-in Hydra config groups."""

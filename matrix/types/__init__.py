"""The types that the core and its plugins share. Nothing here imports the rest of matrix."""

"""Every built-in, on the hooks that outsiders use."""

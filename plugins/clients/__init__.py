"""The built-in clients."""

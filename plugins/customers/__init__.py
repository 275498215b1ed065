"""The built-in customers."""

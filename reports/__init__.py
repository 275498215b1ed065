"""The built-in report templates and their SQL."""

"""Every model call passes through here, and is recorded."""

"""What a reply's text holds: tool calls, reasoning, and how it ends."""

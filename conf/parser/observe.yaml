# Count tool calls that the model wrote as text, and change nothing.
name: observe

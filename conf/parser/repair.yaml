# Hand tool calls that the model wrote as text to the client as native calls.
name: repair

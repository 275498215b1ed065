# Always the likeliest token.
temperature: 0
top_k: 1

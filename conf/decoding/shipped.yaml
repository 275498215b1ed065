# The model's own sampler, which is recorded with each cell.
temperature: null
top_p: null
top_k: null
min_p: null
repeat_penalty: null

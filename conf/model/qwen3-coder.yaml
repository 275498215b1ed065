# A preset gives a model's name or file on each backend, and any settings of its own.
ollama: qwen3-coder:30b
llama_server: unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF:Q4_K_M
openai: Qwen/Qwen3-Coder-30B-A3B-Instruct

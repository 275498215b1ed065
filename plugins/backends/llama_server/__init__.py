"""llama.cpp's server: with one model, as a router, or started by us."""

"""One cell, from its fresh workspace to its verdict. Start with `life.py`."""

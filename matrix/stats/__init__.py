"""Statistics. They are written in SQL, in the numbered files, so every database holds them."""

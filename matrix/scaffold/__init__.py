"""What `matrix new` writes."""

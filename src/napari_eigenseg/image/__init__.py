"""Arrays in, labels out."""

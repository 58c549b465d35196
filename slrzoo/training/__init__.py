"""Training runs, and what is built from many of them."""

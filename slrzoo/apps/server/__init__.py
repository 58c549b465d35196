"""A model over HTTP, with a page for the camera."""

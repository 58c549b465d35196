"""Plain networks from `[batch, frames, width]` features to one vector a clip."""

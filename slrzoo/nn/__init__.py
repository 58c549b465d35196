"""Plain torch modules: transforms, encoders and heads."""

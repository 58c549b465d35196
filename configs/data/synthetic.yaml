# Synthetic landmarks of made-up signs, generated on the spot. For trying things, never for scores.
data:
  class_path: slrzoo.data.SyntheticSigns

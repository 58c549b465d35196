# Directions of the bones and their bends, pooled by time segment.
model:
  class_path: slrzoo.models.Classical
  init_args:
    blocks: [bones, bends]

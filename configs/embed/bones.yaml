# Directions of the bones and their bends, pooled by time segment.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [bones, bends]

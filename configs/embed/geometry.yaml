# Distances, directions and places of the normalised skeleton, pooled by time segment.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [distances, bones, positions, hands]

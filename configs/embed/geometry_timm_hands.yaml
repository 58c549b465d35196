# The blocks of geometry and timm_hands together.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [distances, bones, positions, hands, timm_hands]
    video_pooling: [mean]

# The blocks of geometry, i3d_rgb and i3d_flow together.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [distances, bones, positions, hands, i3d_rgb, i3d_flow]
    video_pooling: [mean]

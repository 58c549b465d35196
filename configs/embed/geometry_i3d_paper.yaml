# The ensemble paper's skeleton and flow features, by their mean.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [distances, angles, i3d_flow]
    pooling: [mean]
    frames: 0
    joints: [all]
    segments: 0
    trim: false
    normalise: false
    wrap_angles: true

# The stacking paper's bone directions and joint angles: mean and deviation of 8 frames.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [bones, bends]
    pooling: [mean, std]
    frames: 8
    joints: [all]
    segments: 0
    trim: false
    normalise: false

# The ensemble paper's distances and angles of the raw skeleton, by their mean.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [distances, angles]
    pooling: [mean]
    frames: 0
    joints: [all]
    segments: 0
    trim: false
    normalise: false
    wrap_angles: true

# A frozen I3D's features of the optical flow.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [i3d_flow]
    video_pooling: [mean]

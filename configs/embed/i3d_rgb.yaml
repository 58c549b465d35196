# A frozen I3D's features of the colour frames.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [i3d_rgb]
    video_pooling: [mean]

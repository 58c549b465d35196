# A frozen timm backbone's features of each frame.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [timm_rgb]
    video_pooling: [mean]

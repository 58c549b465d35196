# A frozen timm backbone's features of a crop around each hand.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    blocks: [timm_hands]
    video_pooling: [mean]

# One network of conv_transformer, on half the frames.
model:
  class_path: slrzoo.models.ConvTransformer
  init_args:
    blocks: cct
    width: 96
    kernel: 3
    frames: 8
    crops: 3
    features: [position, distance, bones, motion, path, nearness, hand_shape]
    trim_margin: 12
    fill_gaps: 3
    lead_right: true
    mirror: 0.05
    mirror_average: false
    time_warp: 1.3
    muon: true
    lr: 0.006
    frame_loss: true
    label_smoothing: 0.35
    drop_path: 0.0
    head_dropout: 0.2
data:
  batch_size: 48
  min_batches: 125
trainer:
  max_epochs: 4

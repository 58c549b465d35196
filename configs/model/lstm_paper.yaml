# The paper's four-layer LSTM on whitened coordinates.
model:
  class_path: slrzoo.models.Recurrent
  init_args:
    cell: lstm
    units: [160, 352, 352, 256]
    dropout: 0.3
    dense: 80
    lr: 0.0003
    stem: 0
    pooling: last
    head_dropout: 0.0
    frames: 30
    features: [raw]
    trim: false
    normalise: true
    whiten: true
    mirror: 0.0
    affine: 0.0
    time_warp: 0.0
    drop_frames: 0.0
    drop_parts: 0.0
    mirror_average: false
    schedule: constant
    weight_decay: 0.0
    label_smoothing: 0.0
data:
  batch_size: 16
  min_batches: 0
trainer:
  max_epochs: 50

# Convolutions and self-attention on hand, body and lip features.
model:
  class_path: slrzoo.models.ConvTransformer
  init_args:
    blocks: ctctct
    kernel: 5
    muon: true
    frames: null
    fill_gaps: 3
    lead_right: true
    mirror: 0.05
    mirror_average: false
    frame_loss: true
    label_smoothing: 0.35
    drop_path: 0.1
    head_dropout: 0.2
    weight_decay: 0.2
data:
  batch_size: 48
  min_batches: 200
trainer:
  max_epochs: 12

# Convolutions and self-attention on hand, body and lip features.
model:
  class_path: slrzoo.models.ConvTransformer
  init_args:
    blocks: cctcct
    kernel: 7
    muon: true
    fill_gaps: 3
    drop_path: 0.15
    head_dropout: 0.3
    mixup: 0.2
    weight_decay: 0.3
    swap_hands: 0.5
data:
  batch_size: 64
  min_batches: 200
trainer:
  max_epochs: 20

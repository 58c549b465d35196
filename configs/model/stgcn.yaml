# Graph convolutions on the layout's bones.
model:
  class_path: slrzoo.models.STGCN
  init_args:
    muon: true
    lr: 0.01
    frames: 16
    fill_gaps: 3
    lead_right: true
    mirror: 0.05
    mirror_average: false
data:
  batch_size: 32
  min_batches: 100
trainer:
  max_epochs: 24

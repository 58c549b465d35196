# A short training of the default model on synthetic landmarks.
data:
  class_path: slrzoo.data.SyntheticSigns
  init_args:
    batch_size: 32
    min_batches: 15
trainer:
  max_epochs: 8

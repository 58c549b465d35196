# Rate, decay and augmentation: those of them that the model has.
model.lr: {low: 0.0005, high: 0.01, log: true}
model.weight_decay: {low: 0.01, high: 0.5, log: true}
model.affine: {low: 0.0, high: 2.0}
model.time_warp: {low: 0.0, high: 2.0}
model.drop_frames: {low: 0.0, high: 0.3}
model.jitter: {low: 0.0, high: 0.5}

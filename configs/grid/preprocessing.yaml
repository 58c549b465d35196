# Each step of preprocessing and augmentation left out in turn.
variants:
  all: {}
  no trimming: {model.trim: false}
  no normalising: {model.normalise: false}
  no mirroring: {model.lead_right: false, model.mirror: 0.0, model.mirror_average: false}
  no affine: {model.affine: 0.0}
  no time warp: {model.time_warp: 0.0}
  no dropping: {model.drop_frames: 0.0, model.drop_parts: 0.0}

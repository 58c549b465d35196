# KArSL's Arabic signs, ids 71 to 170: videos, frames or skeletons.
data:
  class_path: slrzoo.data.KArSL
  init_args:
    signs: 100

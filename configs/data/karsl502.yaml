# KArSL's Arabic signs, all 502: videos, frames or skeletons.
data:
  class_path: slrzoo.data.KArSL
  init_args:
    signs: 502

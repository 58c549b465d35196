# KArSL's Arabic signs, ids 1 to 190: videos, frames or skeletons.
data:
  class_path: slrzoo.data.KArSL
  init_args:
    signs: 190

# ArabSign's 50 Arabic sentences: videos or skeletons.
data:
  class_path: slrzoo.data.ArabSign

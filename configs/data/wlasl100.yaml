# The 100 commonest ASL signs of WLASL.
data:
  class_path: slrzoo.data.WLASL
  init_args:
    signs: 100

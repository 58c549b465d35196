# The 2,000 commonest ASL signs of WLASL.
data:
  class_path: slrzoo.data.WLASL
  init_args:
    signs: 2000

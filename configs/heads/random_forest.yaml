# A random forest alone.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [random_forest]

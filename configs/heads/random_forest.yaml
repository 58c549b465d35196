# A random forest alone.
model:
  class_path: slrzoo.models.Classical
  init_args:
    classifiers: [random_forest]

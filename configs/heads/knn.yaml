# K nearest neighbours alone.
model:
  class_path: slrzoo.models.Classical
  init_args:
    classifiers: [knn]

# A linear SVM alone.
model:
  class_path: slrzoo.models.Classical
  init_args:
    classifiers: [linear_svm]

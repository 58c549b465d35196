# A linear SVM alone.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [linear_svm]

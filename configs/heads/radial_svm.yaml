# A radial SVM alone.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [radial_svm]

# A radial SVM alone.
model:
  class_path: slrzoo.models.Classical
  init_args:
    classifiers: [radial_svm]

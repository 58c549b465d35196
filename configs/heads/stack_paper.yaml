# The stacking paper's eleven models, stacked on a separate half of the training clips.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [knn, random_forest, linear_svm, radial_svm]
    combine: stack_halves

# Four classifiers, default and tuned, and the best three stacked on held-out probabilities.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [knn, random_forest, linear_svm, radial_svm]
    combine: stack

# The ensemble paper's majority of the same three, after its Pearson filter.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [xgboost, random_forest, radial_svm]
    combine: majority
    pearson: 0.9

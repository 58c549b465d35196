# XGBoost, a random forest and a radial SVM, by weighted probabilities.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [xgboost, random_forest, radial_svm]
    combine: weighted

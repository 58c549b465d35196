# XGBoost alone.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [xgboost]

# XGBoost alone.
model:
  class_path: slrzoo.models.Classical
  init_args:
    classifiers: [xgboost]

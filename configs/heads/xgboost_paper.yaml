# XGBoost after the Pearson filter: the ensemble paper's best, on geometry_i3d_paper.
model:
  class_path: slrzoo.classical.Classical
  init_args:
    classifiers: [xgboost]
    pearson: 0.9

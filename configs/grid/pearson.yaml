# The ensemble paper's ablation of the Pearson threshold.
models: [geometry_paper+vote_paper]
product:
  model.pearson: [0.8, 0.85, 0.9, 0.95]

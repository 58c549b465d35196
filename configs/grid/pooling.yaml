# The ensemble paper's ablation of pooling over time.
models: [geometry_paper+vote_paper]
variants:
  mean: {model.pooling: [mean]}
  sum: {model.pooling: [sum]}
  min: {model.pooling: [min]}
  max: {model.pooling: [max]}

# A sweep for W&B, not a config for `fit`: set --data.root below, then run `wandb sweep configs/sweep.yaml`.
program: slrzoo
project: slrzoo
method: bayes
metric: {name: val/top1, goal: maximize}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.0005, max: 0.01}
  model.head_dropout: {min: 0.0, max: 0.6}
  model.frames: {values: [16, 24, 32]}
command:
  - ${env}
  - ${program}
  - fit
  - --config=gru
  - --data.root=data
  - --wandb=slrzoo
  - ${args}

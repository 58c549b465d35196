# The ensemble paper's ablation of feature blocks. Those with flow need videos.
models: [geometry_paper+vote_paper]
variants:
  distances: {model.blocks: [distances]}
  angles: {model.blocks: [angles]}
  skeleton: {model.blocks: [distances, angles]}
  flow: {model.blocks: [i3d_flow]}
  skeleton and flow: {model.blocks: [distances, angles, i3d_flow]}

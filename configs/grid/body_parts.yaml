# The landmark-RNN paper's ablation: all parts, no face, and the hands alone.
variants:
  all: {}
  no face: {model.parts: [hands, body]}
  hands only: {model.parts: [hands]}

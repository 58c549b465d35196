# The landmark-RNN paper's space. The paper searches it at random, for 50 trials.
model.units: {low: 64, high: 448, step: 32}
model.dropout: {low: 0.2, high: 0.5}
model.lr: {low: 0.0001, high: 0.001, log: true}
data.batch_size: [16, 32]

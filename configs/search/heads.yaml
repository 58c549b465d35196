# The filter and the pooling of a classical head, whose default space this is.
model.pearson: [0.9, 0.95, 0.99, 1.0]
model.segments: {low: 0, high: 8}

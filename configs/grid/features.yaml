# Each kind of feature left out in turn.
variants:
  all: {}
  no position: {model.features: [distance, bones, motion, hand_shape]}
  no distance: {model.features: [position, bones, motion, hand_shape]}
  no bones: {model.features: [position, distance, motion, hand_shape]}
  no motion: {model.features: [position, distance, bones, hand_shape]}
  no hand shape: {model.features: [position, distance, bones, motion]}

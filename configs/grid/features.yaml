# Each kind of feature left out in turn.
variants:
  all: {model.features: [position, distance, bones, motion, path, nearness, hand_shape]}
  no position: {model.features: [distance, bones, motion, path, nearness, hand_shape]}
  no distance: {model.features: [position, bones, motion, path, nearness, hand_shape]}
  no bones: {model.features: [position, distance, motion, path, nearness, hand_shape]}
  no motion: {model.features: [position, distance, bones, path, nearness, hand_shape]}
  no path: {model.features: [position, distance, bones, motion, nearness, hand_shape]}
  no nearness: {model.features: [position, distance, bones, motion, path, hand_shape]}
  no hand shape: {model.features: [position, distance, bones, motion, path, nearness]}

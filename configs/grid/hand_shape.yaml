# The keypoint paper's four ablations, and one without attention.
models: [attention_lstm]
variants:
  all: {}
  no preprocessing: {model.segmentation: none, model.occlusion: 0.0}
  no keypoints: {model.groups: [centroid, shape]}
  distance map: {model.groups: [fingertips, centroid, shape]}
  no shape: {model.groups: [orb, akaze, sift, brisk, fingertips, centroid]}
  no attention: {model.attention: 0}

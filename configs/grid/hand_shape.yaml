# The keypoint paper's four ablations, and one each without attention, places on the body and mirroring.
models: [attention_lstm]
variants:
  all: {}
  no preprocessing: {model.segmentation: none, model.occlusion: 0.0}
  no keypoints: {model.groups: [centroid, shape]}
  distance map: {model.groups: [fingertips, centroid, shape]}
  no shape: {model.groups: [orb, akaze, sift, brisk, fingertips, centroid]}
  no attention: {model.attention: 0}
  no places: {model.origin: track}
  no mirroring: {model.mirror: 0.0}

# Kaggle's 250 ASL signs, as landmarks.
data:
  class_path: slrzoo.data.AslSigns

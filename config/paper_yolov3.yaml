# The improved YOLOv3 as Liu and Wang 2020 trained it. Use with --scratch.
# docs/papers.md lists where this departs from the paper.
architecture: yolov3-improved
anchors: kmeans
multi_scale: [320, 608]
scene_size: 416
input_wh: [416, 416]
epochs: 55  # its 13,000 "epochs", read as batches, are 55 passes over its 15,000 photos
batch_size: 64

optimizer: sgd
learning_rate: 0.01
momentum: 0.9
weight_decay: 0.0005  # not stated
frozen_stages: 0
backbone_rate_factor: 1

objectness_weight: 1.0
class_weight: 0.5
false_alarm_weight: 0

scenes: {single: 1, mosaic: 0, collage: 0}
setting_weights: {}

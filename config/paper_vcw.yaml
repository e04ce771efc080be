# YOLOv5n-VCW as Hu et al. 2023 trained it: with YOLOv5's own hyperparameters. Use with --scratch.
# docs/papers.md lists where this departs from the paper.
architecture: yolov5n-vcw
scene_size: 640
input_wh: [640, 640]
epochs: 300     # the paper states neither this
batch_size: 64  # nor this; YOLOv5's rates are for 64

optimizer: sgd
learning_rate: 0.01
momentum: 0.937
weight_decay: 0.0005
warmup_share: 0.01  # 3 epochs
average_decay: 0.9999
frozen_stages: 0
backbone_rate_factor: 1

box_weight: 0.05
objectness_weight: 1.0
class_weight: 0.5
false_alarm_weight: 0

augmentation: paper
scenes: {single: 1, mosaic: 0, collage: 0}
setting_weights: {}

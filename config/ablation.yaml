# The recipe of the studies in docs/papers.md: the first paper's, cut to a minute or two of one core.
scene_size: 96
input_wh: [96, 96]
epochs: 5
batch_size: 32

optimizer: sgd
learning_rate: 0.01
momentum: 0.937
weight_decay: 0.0005
warmup_share: 0.1
average_decay: 0.998

box_weight: 0.05
objectness_weight: 1.0
class_weight: 0.5
false_alarm_weight: 0

augmentation: paper
scenes: {single: 1, mosaic: 0, collage: 0}
setting_weights: {}

# The shipped model's second stage: larger scenes, mostly of single photos, and closer boxes.
minutes: 12
multi_scale: [352, 448]
scenes: {single: 0.55, mosaic: 0.1, collage: 0.35}
setting_weights: {plain: 0.3, drawn: 0.2}
learning_rate: 0.0005
drop_path: 0.1
box_weight: 0.1
average_decay: 0.997

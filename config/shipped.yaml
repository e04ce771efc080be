# The recipe of the shipped model; docs/model.md has the command.
# Every other setting is at its default, in tomato_patrol/training/recipe.py.
teacher: facebook/dinov2-small
minutes: 85
multi_scale: [288, 416]
learning_rate: 0.002
box_weight: 0.075
average_decay: 0.999

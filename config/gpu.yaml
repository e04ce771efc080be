# The shipped network from random weights and public inputs alone, for a GPU with 16 CPU cores.
# Use with --scratch. It has not run on a GPU; docs/model.md has the command.
teacher: facebook/dinov2-small
minutes: 10
compiled: true
scene_size: 384
batch_size: 64
learning_rate: 0.003
box_weight: 0.075
average_decay: 0.9995

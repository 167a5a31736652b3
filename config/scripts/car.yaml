# The default for a car. It holds each speed for long, since the steering shows only while the car
# rolls. The script drives x, and the steering takes random steps beside it.
format: 1
identify:
  - steps: {levels: [1, -1, 0.6, -0.8], hold: 3.0}
  - rest
  - ramps: {levels: [1, -1, 0], time: 2.0}
  - random: {time: 24, hold: [2.0, 4.0], size: [0.4, 1]}
validate:
  - random: {time: 15, hold: [2.0, 4.0], size: [0.4, 1]}

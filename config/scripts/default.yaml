# Levels are fractions of max_speed or max_turn_rate, and times are seconds. Each axis runs each
# list, over and over, until its share of `duration` is used. The axes take turns at each rest.
format: 1

identify:
  - steps: {levels: [-1, 1], hold: 2.0}
  - rest
  # Levels of [x, yaw]. With sizes that add up to 1, no wheel is faster than on one axis alone.
  - arcs: {pairs: [[0.5, 0.5], [-0.5, -0.5], [0.5, -0.5], [-0.5, 0.5]], hold: 2.0}
  - ramps: {levels: [-1, 0, 1, 0], time: 0.8}
  - random: {time: 6, hold: [0.2, 1.0], size: [0.6, 1]}
  - rest
  - steps: {levels: [0.3, 1, -0.3, -1], hold: 0.9}
  - random: {time: 5, hold: [0.2, 1.0], size: [0.6, 1]}
  - rest

# Other shapes and other levels, which the fit that is scored never sees.
validate:
  - steps: {levels: [0.9, -0.7], hold: 1.3}
  - arcs: {pairs: [[0.55, -0.45], [-0.45, -0.55]], hold: 1.2}
  - ramps: {levels: [0.8, -0.8], time: 0.6}
  - random: {time: 4, hold: [0.4, 1.2], size: [0.5, 1]}
  - rest

# What `precision` runs, unless another script is named. The moves are chosen during the run.
format: 1

identify:
  - design: {time: 15, criterion: E}
  - rest

# Short, since a run that ends early may have only four seconds for it.
validate:
  - steps: {levels: [0.9, -0.7], hold: 1.0}
  - arcs: {pairs: [[0.55, -0.45], [-0.45, -0.55]], hold: 1.0}
  - ramps: {levels: [0.8, -0.8], time: 0.6}
  - random: {time: 4, hold: [0.4, 1.2], size: [0.5, 1]}
  - rest

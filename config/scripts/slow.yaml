# Long holds, for a heavy robot that takes seconds to reach its speed. Give it duration:=180.
format: 1

identify:
  - steps: {levels: [-1, 1], hold: 5}
  - rest: {limit: 6}
  - arcs: {pairs: [[0.5, 0.5], [-0.5, -0.5], [0.5, -0.5], [-0.5, 0.5]], hold: 5}
  - ramps: {levels: [-1, 0, 1, 0], time: 3}
  - random: {time: 15, hold: [1, 3], size: [0.6, 1]}
  - rest: {limit: 6}
  - steps: {levels: [0.3, 1, -0.3, -1], hold: 3}
  - rest: {limit: 6}

validate:
  - steps: {levels: [0.9, -0.7], hold: 4}
  - arcs: {pairs: [[0.55, -0.45], [-0.45, -0.55]], hold: 4}
  - random: {time: 12, hold: [1.5, 4], size: [0.5, 1]}
  - rest: {limit: 6}

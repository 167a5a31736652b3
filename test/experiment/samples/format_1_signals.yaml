format: 1

identify:
  - prbs: {time: 4, bit: 0.4, order: 4, size: 0.9}
  - chirp: {time: 5, band: [0.2, 2]}
  - rest
  - multisine: {time: 5, band: [0.2, 1.6], tones: 4}
  - noise: {time: 3, cutoff: 0.4}
  - rest
  - design: {time: 3, criterion: A}
  - design: {time: 3, criterion: D}
  - rest

validate:
  - prbs: {time: 3}
  - multisine: {time: 3}
  - noise: {time: 2}
  - rest

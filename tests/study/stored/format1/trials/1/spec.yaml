depth: 0.15
width: 0.03
ghost_ratio: 2
backbone:
  ghost_ratio: null
neck:
  fusion: iaff
  ghost_ratio: null
head:
  anchors:
  - - - 5.5
      - 9.3
    - - 6.7
      - 9.5
    - - 6.1
      - 13.9
  - - - 7.7
      - 10.9
    - - 8.8
      - 12.6
    - - 10.0
      - 14.4
  - - - 11.5
      - 16.5
    - - 13.3
      - 19.2
    - - 15.9
      - 21.9
image_size: 64x64
recipe:
  epochs: 2
  batch_size: 8
  optimizer: muon
  learning_rate: 0.02
  weight_decay: 0.02
  warmup: 0.1
  batch_norm_momentum: 0.1
  branch_scale: 0.1
  fit_anchors: true
  anchor_ratio: 4.0
  box_gain: 0.05
  objectness_gain: 2.0
  class_gain: 1.2
  augment:
    flip: 0.0
    vertical_flip: 0.0
    scale: 1.25
    shift: 0.1
    colour: 0.1

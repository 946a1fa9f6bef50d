depth: 0.15
width: 0.03
max_channels: 1024
stages:
  stride_2:
    width: 1.0
  stride_4:
    width: 1.0
    repeats: null
  stride_8:
    width: 1.0
    repeats: null
  stride_16:
    width: 1.0
    repeats: null
  stride_32:
    width: 1.0
    repeats: null
ghost_ratio: 1
separable: false
nested_blocks: false
backbone:
  name: csp
  ghost_ratio: null
  truncate: 0
  pretrained_blocks: null
  linear_sppf: false
rfcr:
  inputs: 0
  kernel: 5
  width: 48
neck:
  kind: csp
  depth: null
  fusion: concat
  ghost_ratio: null
  repeats: 1
  outputs: null
head:
  kind: yolov5
  scales: 3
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
  class_width: null
  end_to_end: false
  single_class_factor: false
image_size: 64x64
coco_weights: null
recipe:
  epochs: 3
  full_steps: 2500
  batch_size: 8
  grow_batch: true
  accumulate_to: 1
  optimizer: muon
  learning_rate: 0.02
  momentum: 0.9
  weight_decay: 0.02
  schedule: linear
  final_rate: 0.0
  warmup: 0.1
  warmup_steps: 0
  warmup_momentum: null
  warmup_bias_rate: 0.0
  ema: 0.0
  batch_norm_momentum: 0.1
  branch_scale: 0.1
  frozen_stride: null
  pretrained_rate: 0.05
  frozen_phase: 0.0
  second_phase_rate: 1.0
  loss: yolov5
  box_loss: ciou
  fit_anchors: true
  anchor_ratio: 4.0
  ignore_iou: 0.5
  box_gain: 0.05
  objectness_gain: 2.0
  class_gain: 1.2
  label_smoothing: 0.0
  adversarial_gain: 0.0
  adversarial_step: 0.2
  nms_iou: 0.65
  augment:
    flip: null
    vertical_flip: 0.0
    scale: 1.25
    shrink: null
    shift: 0.1
    aspect: 0.0
    rotation: 0.0
    shear: 0.0
    colour: 0.1
    saturation: null
    hue: 0.0
    contrast: 0.0
    gamma:
    - 1.0
    - 1.0
    jpeg_quality: 100
    mosaic: 0.0
    mosaic_until: 1.0
    mixup: 0.0
    cutmix: 0.0

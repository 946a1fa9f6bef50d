description: COCO-trained detectors and their descendants, and mixes of the papers' parts
parents: [yolox-nano, yolox-tiny, yolox-s]
# The rest describes the networks that have no parent.
base: yolov5-n
set:
  recipe.learning_rate: 0.01
  recipe.frozen_stride: 32  # in a short run, training ImageNet weights costs more than it gains
vary:
  # YOLOv5's and YOGA's, YOLOv4-tiny's, and four that start from ImageNet weights.
  backbone.name:
    - csp
    - darknet_tiny
    - mobilenetv3_small_100
    - mobilenetv2_100
    - efficientnet_b0
    - efficientnet_b3
  backbone.ghost_ratio: {choices: [1, 2], when: {backbone.name: csp}}
  backbone.truncate:
    low: 0
    high: 8
    high_by:
      backbone.name: {mobilenetv3_small_100: 3, mobilenetv2_100: 4, efficientnet_b0: 5}
    when:
      backbone.name: [mobilenetv3_small_100, mobilenetv2_100, efficientnet_b0, efficientnet_b3]
  # These two scale every part but a backbone from ImageNet.
  width: {low: 0.125, high: 1, log: true}
  depth: {low: 0.15, high: 1, log: true}
  rfcr.inputs: [0, 3, 4]
  rfcr.kernel: {choices: [3, 5], when: {rfcr.inputs: [3, 4]}}
  rfcr.width: {choices: [16, 48], when: {rfcr.inputs: [3, 4]}}
  neck.kind: [csp, tiny, none, fpn, panet, bifpn]
  neck.fusion: {choices: [concat, aff, iaff], when: {neck.kind: csp}}
  neck.ghost_ratio: {choices: [1, 2], when: {neck.kind: csp}}
  neck.outputs: {choices: [32, 64], when: {neck.kind: [none, fpn, panet, bifpn]}}
  head.kind: [anchor_free, yolov5, yolov4, yolov3]
  head.scales: [2, 3]
  image_size: {low: 128, high: 1280, step: 32, log: true}

description: YOLO-ReT's parts, on backbones from ImageNet
base: yolo-ret-m1.4
set:
  recipe.learning_rate: 0.01
  recipe.frozen_stride: 32  # as in the first of the paper's two phases
vary:
  # Any of timm's convolutional networks will do, such as mobilenetv2_140 or resnet50.
  backbone.name: [mobilenetv2_075, mobilenetv2_100, efficientnet_b0, efficientnet_b3]
  # timm has no weights for this one.
  backbone.pretrained_blocks: {choices: [0], when: {backbone.name: mobilenetv2_075}}
  # Blocks dropped from the end, up to where stride 32 would go. The paper drops 2, and 3 of B3.
  backbone.truncate:
    low: 0
    high: 8
    high_by:
      backbone.name: {mobilenetv2_075: 4, mobilenetv2_100: 4, efficientnet_b0: 5}
  # 0 leaves RFCR out. The paper's has 4 inputs and a kernel of 5.
  rfcr.inputs: [0, 2, 3, 4, 5]
  rfcr.kernel: {choices: [1, 3, 5, 7], when: {rfcr.inputs: [2, 3, 4, 5]}}
  neck.kind: [none, fpn, panet, bifpn]
  neck.repeats: {low: 1, high: 3, when: {neck.kind: bifpn}}
  image_size: {low: 128, high: 512, step: 32, log: true}
start:
  # The paper's design, on MobileNetV2 x1.0, and a lighter one at its largest input.
  - {backbone.name: mobilenetv2_100, backbone.truncate: 2, rfcr.inputs: 4, rfcr.kernel: 5,
     neck.kind: panet, image_size: 320}
  - {backbone.name: mobilenetv2_100, backbone.truncate: 2, rfcr.inputs: 0, neck.kind: fpn,
     image_size: 416}

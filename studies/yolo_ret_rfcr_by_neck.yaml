# YOLO-ReT's Table 3: RFCR in front of each neck.
# Small: nasx search --config studies/yolo_ret_rfcr_by_neck.yaml --data PATH --epochs 5 --image-size 160
study: yolo_ret_rfcr_by_neck
data: datasets/voc
metric: voc_ap50
seeds: [0]
set:
  image_size: 320x320
  recipe: yolo-ret
models:
  MobileNetV2 x0.75, no neck: {base: yolo-ret-m0.75, rfcr.inputs: 0, neck.kind: none}
  MobileNetV2 x0.75, no neck, RFCR: {base: yolo-ret-m0.75, neck.kind: none}
  MobileNetV2 x0.75, FPN: {base: yolo-ret-m0.75, rfcr.inputs: 0, neck.kind: fpn}
  MobileNetV2 x0.75, FPN, RFCR: {base: yolo-ret-m0.75, neck.kind: fpn}
  MobileNetV2 x0.75, PANet: {base: yolo-ret-m0.75, rfcr.inputs: 0}
  MobileNetV2 x0.75, PANet, RFCR: {base: yolo-ret-m0.75}
  MobileNetV2 x0.75, BiFPN x1: {base: yolo-ret-m0.75, rfcr.inputs: 0, neck.kind: bifpn}
  MobileNetV2 x0.75, BiFPN x1, RFCR: {base: yolo-ret-m0.75, neck.kind: bifpn}
  MobileNetV2 x0.75, BiFPN x2: {base: yolo-ret-m0.75, rfcr.inputs: 0, neck.kind: bifpn, neck.repeats: 2}
  MobileNetV2 x0.75, BiFPN x2, RFCR: {base: yolo-ret-m0.75, neck.kind: bifpn, neck.repeats: 2}
  MobileNetV2 x0.75, BiFPN x3: {base: yolo-ret-m0.75, rfcr.inputs: 0, neck.kind: bifpn, neck.repeats: 3}
  MobileNetV2 x0.75, BiFPN x3, RFCR: {base: yolo-ret-m0.75, neck.kind: bifpn, neck.repeats: 3}
  MobileNetV2 x1.4, no neck: {base: yolo-ret-m1.4, rfcr.inputs: 0, neck.kind: none}
  MobileNetV2 x1.4, no neck, RFCR: {base: yolo-ret-m1.4, neck.kind: none}
  MobileNetV2 x1.4, FPN: {base: yolo-ret-m1.4, rfcr.inputs: 0, neck.kind: fpn}
  MobileNetV2 x1.4, FPN, RFCR: {base: yolo-ret-m1.4, neck.kind: fpn}
  MobileNetV2 x1.4, PANet: {base: yolo-ret-m1.4, rfcr.inputs: 0}
  MobileNetV2 x1.4, PANet, RFCR: {base: yolo-ret-m1.4}
  MobileNetV2 x1.4, BiFPN x1: {base: yolo-ret-m1.4, rfcr.inputs: 0, neck.kind: bifpn}
  MobileNetV2 x1.4, BiFPN x1, RFCR: {base: yolo-ret-m1.4, neck.kind: bifpn}
  MobileNetV2 x1.4, BiFPN x2: {base: yolo-ret-m1.4, rfcr.inputs: 0, neck.kind: bifpn, neck.repeats: 2}
  MobileNetV2 x1.4, BiFPN x2, RFCR: {base: yolo-ret-m1.4, neck.kind: bifpn, neck.repeats: 2}
  MobileNetV2 x1.4, BiFPN x3: {base: yolo-ret-m1.4, rfcr.inputs: 0, neck.kind: bifpn, neck.repeats: 3}
  MobileNetV2 x1.4, BiFPN x3, RFCR: {base: yolo-ret-m1.4, neck.kind: bifpn, neck.repeats: 3}
  EfficientNet-B3, no neck: {base: yolo-ret-eb3, rfcr.inputs: 0, neck.kind: none}
  EfficientNet-B3, no neck, RFCR: {base: yolo-ret-eb3, neck.kind: none}
  EfficientNet-B3, FPN: {base: yolo-ret-eb3, rfcr.inputs: 0, neck.kind: fpn}
  EfficientNet-B3, FPN, RFCR: {base: yolo-ret-eb3, neck.kind: fpn}
  EfficientNet-B3, PANet: {base: yolo-ret-eb3, rfcr.inputs: 0}
  EfficientNet-B3, PANet, RFCR: {base: yolo-ret-eb3}
  EfficientNet-B3, BiFPN x1: {base: yolo-ret-eb3, rfcr.inputs: 0, neck.kind: bifpn}
  EfficientNet-B3, BiFPN x1, RFCR: {base: yolo-ret-eb3, neck.kind: bifpn}
  EfficientNet-B3, BiFPN x2: {base: yolo-ret-eb3, rfcr.inputs: 0, neck.kind: bifpn, neck.repeats: 2}
  EfficientNet-B3, BiFPN x2, RFCR: {base: yolo-ret-eb3, neck.kind: bifpn, neck.repeats: 2}
  EfficientNet-B3, BiFPN x3: {base: yolo-ret-eb3, rfcr.inputs: 0, neck.kind: bifpn, neck.repeats: 3}
  EfficientNet-B3, BiFPN x3, RFCR: {base: yolo-ret-eb3, neck.kind: bifpn, neck.repeats: 3}

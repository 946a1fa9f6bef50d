# YOLO-ReT's Table 4: truncation, RFCR and its shortcut, one at a time.
# Small: nasx search --config studies/yolo_ret_ablation.yaml --data PATH --epochs 5 --image-size 160
study: yolo_ret_ablation
data: datasets/voc
metric: voc_ap50
seeds: [0]
set:
  image_size: 320x320
  recipe: yolo-ret
models:
  MobileNetV2 x0.75, complete: {base: yolo-ret-m0.75, backbone.truncate: 0, rfcr.inputs: 0}
  MobileNetV2 x0.75, truncated: {base: yolo-ret-m0.75, rfcr.inputs: 0}
  MobileNetV2 x0.75, complete, RFCR: {base: yolo-ret-m0.75, backbone.truncate: 0, rfcr.inputs: 3}
  MobileNetV2 x0.75, truncated, RFCR: {base: yolo-ret-m0.75, rfcr.inputs: 3}
  MobileNetV2 x0.75, truncated, RFCR with shortcut: {base: yolo-ret-m0.75}
  MobileNetV2 x1.4, complete: {base: yolo-ret-m1.4, backbone.truncate: 0, rfcr.inputs: 0}
  MobileNetV2 x1.4, truncated: {base: yolo-ret-m1.4, rfcr.inputs: 0}
  MobileNetV2 x1.4, complete, RFCR: {base: yolo-ret-m1.4, backbone.truncate: 0, rfcr.inputs: 3}
  MobileNetV2 x1.4, truncated, RFCR: {base: yolo-ret-m1.4, rfcr.inputs: 3}
  MobileNetV2 x1.4, truncated, RFCR with shortcut: {base: yolo-ret-m1.4}
  EfficientNet-B3, complete: {base: yolo-ret-eb3, backbone.truncate: 0, rfcr.inputs: 0}
  EfficientNet-B3, truncated: {base: yolo-ret-eb3, rfcr.inputs: 0}
  EfficientNet-B3, complete, RFCR: {base: yolo-ret-eb3, backbone.truncate: 0, rfcr.inputs: 3}
  EfficientNet-B3, truncated, RFCR: {base: yolo-ret-eb3, rfcr.inputs: 3}
  EfficientNet-B3, truncated, RFCR with shortcut: {base: yolo-ret-eb3}

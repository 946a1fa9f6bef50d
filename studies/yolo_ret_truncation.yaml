# YOLO-ReT's Table 2: narrowing a backbone against truncating it.
# Small: nasx search --config studies/yolo_ret_truncation.yaml --data PATH --epochs 5 --image-size 160
study: yolo_ret_truncation
data: datasets/voc
metric: voc_ap50
seeds: [0]
set:
  image_size: 320x320
  recipe: yolo-ret
models:
  MobileNetV2 x1.4, complete: {base: yolo-ret-m1.4, backbone.truncate: 0, rfcr.inputs: 0}
  MobileNetV2 x1.4, truncated: {base: yolo-ret-m1.4, rfcr.inputs: 0}
  MobileNetV2 x1.0, complete: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, backbone.truncate: 0, rfcr.inputs: 0}
  MobileNetV2 x1.0, truncated: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, rfcr.inputs: 0}
  MobileNetV2 x0.75, complete: {base: yolo-ret-m0.75, backbone.truncate: 0, rfcr.inputs: 0}
  MobileNetV2 x0.75, truncated: {base: yolo-ret-m0.75, rfcr.inputs: 0}
  MobileNetV2 x0.5, complete: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_050, backbone.truncate: 0, rfcr.inputs: 0}
  MobileNetV2 x0.5, truncated: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_050, rfcr.inputs: 0}
  EfficientNet-B3, complete: {base: yolo-ret-eb3, backbone.truncate: 0, rfcr.inputs: 0}
  EfficientNet-B3, truncated: {base: yolo-ret-eb3, rfcr.inputs: 0}
  EfficientNet-B2, complete: {base: yolo-ret-eb3, backbone.name: efficientnet_b2, backbone.truncate: 0, rfcr.inputs: 0}
  EfficientNet-B2, truncated: {base: yolo-ret-eb3, backbone.name: efficientnet_b2, rfcr.inputs: 0}
  EfficientNet-B1, complete: {base: yolo-ret-eb3, backbone.name: efficientnet_b1, backbone.truncate: 0, rfcr.inputs: 0}
  EfficientNet-B1, truncated: {base: yolo-ret-eb3, backbone.name: efficientnet_b1, rfcr.inputs: 0}

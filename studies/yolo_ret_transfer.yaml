# YOLO-ReT's transfer curve: ImageNet weights for only the first blocks of a complete backbone.
# Small: nasx search --config studies/yolo_ret_transfer.yaml --data PATH --epochs 5 --image-size 160
study: yolo_ret_transfer
data: datasets/voc
metric: voc_ap50
seeds: [0]
set:
  image_size: 320x320
  recipe: yolo-ret
  backbone.truncate: 0
  rfcr.inputs: 0
models:
  MobileNetV2, 0 of 18: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, backbone.pretrained_blocks: 0}
  MobileNetV2, 3 of 18: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, backbone.pretrained_blocks: 3}
  MobileNetV2, 6 of 18: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, backbone.pretrained_blocks: 6}
  MobileNetV2, 9 of 18: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, backbone.pretrained_blocks: 9}
  MobileNetV2, 11 of 18: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, backbone.pretrained_blocks: 11}
  MobileNetV2, 13 of 18: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, backbone.pretrained_blocks: 13}
  MobileNetV2, 16 of 18: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100, backbone.pretrained_blocks: 16}
  MobileNetV2, 18 of 18: {base: yolo-ret-m1.4, backbone.name: mobilenetv2_100}
  EfficientNet-B3, 0 of 27: {base: yolo-ret-eb3, backbone.pretrained_blocks: 0}
  EfficientNet-B3, 5 of 27: {base: yolo-ret-eb3, backbone.pretrained_blocks: 5}
  EfficientNet-B3, 8 of 27: {base: yolo-ret-eb3, backbone.pretrained_blocks: 8}
  EfficientNet-B3, 13 of 27: {base: yolo-ret-eb3, backbone.pretrained_blocks: 13}
  EfficientNet-B3, 16 of 27: {base: yolo-ret-eb3, backbone.pretrained_blocks: 16}
  EfficientNet-B3, 20 of 27: {base: yolo-ret-eb3, backbone.pretrained_blocks: 20}
  EfficientNet-B3, 24 of 27: {base: yolo-ret-eb3, backbone.pretrained_blocks: 24}
  EfficientNet-B3, 27 of 27: {base: yolo-ret-eb3}

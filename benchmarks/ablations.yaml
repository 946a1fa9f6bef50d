study: ablations
epochs: 12
seeds: 3
set: {image_size: 128}
models:
  YOLOv5n: {base: yolov5-n}
  YOLOv5n with Ghost: {base: yolov5-n, ghost_ratio: 2}
  YOLOv5n with iAFF: {base: yolov5-n, neck.fusion: iaff}
  MobileNetV2, complete: &complete
    base: yolo-ret-m1.4
    backbone.name: mobilenetv2_100
    backbone.truncate: 0
    rfcr.inputs: 0
    recipe.learning_rate: 0.01
  MobileNetV2, truncated: {<<: *complete, backbone.truncate: 2}
  MobileNetV2, truncated, with RFCR: {<<: *complete, backbone.truncate: 2, rfcr.inputs: 4}

# YOGA's Table 3: its four sizes and YOLOv5's, each with YOGA's recipe for that size.
# Small: nasx search --config studies/yoga_scaling_curve.yaml --data PATH --epochs 5 --image-size 160
study: yoga_scaling_curve
data: datasets/coco
metric: ap
seeds: [0]
set:
  image_size: 640x640
models:
  YOGA-n: {base: yoga-n, recipe: yoga-n}
  YOLOv5n: {base: yolov5-n, recipe: yoga-n}
  YOGA-s: {base: yoga-s, recipe: yoga-s}
  YOLOv5s: {base: yolov5-s, recipe: yoga-s}
  YOGA-m: {base: yoga-m, recipe: yoga-m}
  YOLOv5m: {base: yolov5-m, recipe: yoga-m}
  YOGA-l: {base: yoga-l, recipe: yoga-l}
  YOLOv5l: {base: yolov5-l, recipe: yoga-l}

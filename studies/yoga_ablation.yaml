# YOGA's Table 6: each backbone with each neck, at the smallest size.
# Small: nasx search --config studies/yoga_ablation.yaml --data PATH --epochs 5 --image-size 160
study: yoga_ablation
data: datasets/coco
metric: ap
seeds: [0]
set:
  image_size: 640x640
  recipe: yoga-n
models:
  YOLOv5 with concat PANet: {base: yolov5-n}
  YOLOv5 with AFF-PANet: {base: yolov5-n, neck.fusion: iaff}
  CSPGhostNet with concat PANet: {base: yoga-n, neck.fusion: concat}
  CSPGhostNet with AFF-PANet: {base: yoga-n}

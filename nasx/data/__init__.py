"""COCO, YOLO and VOC folders as one dataset type."""

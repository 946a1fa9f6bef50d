description: YOLOv4-tiny at two or three scales, with and without RFCR
# Two scales take the last two rows of its anchors, where the recipe does not fit new ones.
base: yolov4-tiny-3l
vary:
  width: {low: 0.125, high: 1, log: true}
  head.scales: [2, 3]
  rfcr.inputs: [0, 2, 3, 4, 5]
  rfcr.kernel: {choices: [1, 3, 5, 7], when: {rfcr.inputs: [2, 3, 4, 5]}}
  rfcr.width: {choices: [16, 32, 48, 64], when: {rfcr.inputs: [2, 3, 4, 5]}}
  image_size: {low: 128, high: 608, step: 32, log: true}

# Copy this file, edit it, and pass it to `nasx search --space FILE`.
description: YOGA and YOLOv5 at any scale, from models that train in seconds up to YOGA-l
base: yoga-n
vary:
  # The published models are (depth, width): n (0.5, 0.33), s (0.57, 0.68), m (1, 1), l (1.5, 1.41),
  # all with Ghost ratio 2, iAFF and 640 px.
  depth: {low: 0.15, high: 1.5, log: true}
  width: {low: 0.0625, high: 1.41, log: true}
  # 1 is YOLOv5's plain convolution. Fewer FLOPs need not be faster, so the device decides.
  ghost_ratio: [1, 2, 3, 4]
  neck.fusion: [concat, aff, iaff]
  # The long side. The short side follows the dataset's usual shape.
  image_size: {low: 64, high: 640, step: 32, log: true}

# YOGA's paper tunes 20 fields of its recipe by a genetic algorithm: add --sampler nsga2.
# It does not list them. These are the release's, with ranges around its values.
description: YOGA-n's published recipe, tuned for AP alone
base: yoga-n
objective: none
set:
  recipe: yoga-n
  recipe.epochs: null  # from the budget, or --epochs
  recipe.accumulate_to: 1  # a short run has too few updates otherwise
vary:
  recipe.learning_rate: {low: 0.001, high: 0.1, log: true}
  recipe.final_rate: {low: 0.01, high: 1, log: true}
  recipe.momentum: {low: 0.6, high: 0.98}
  recipe.weight_decay: {low: 0, high: 0.002}
  recipe.warmup_momentum: {low: 0, high: 0.95}
  recipe.warmup_bias_rate: {low: 0, high: 0.2}
  recipe.box_gain: {low: 0.02, high: 0.2, log: true}
  recipe.objectness_gain: {low: 0.2, high: 4, log: true}
  recipe.class_gain: {low: 0.2, high: 4, log: true}
  recipe.anchor_ratio: {low: 2, high: 4}
  recipe.label_smoothing: {low: 0, high: 0.1}
  recipe.augment.hue: {low: 0, high: 0.1}
  recipe.augment.saturation: {low: 0, high: 0.9}
  recipe.augment.colour: {low: 0, high: 0.9}
  recipe.augment.shift: {low: 0, high: 0.4}
  recipe.augment.scale: {low: 1, high: 1.9}
  recipe.augment.shear: {low: 0, high: 10}
  recipe.augment.vertical_flip: {low: 0, high: 0.5}
  recipe.augment.mosaic: {low: 0, high: 1}
  recipe.augment.mixup: {low: 0, high: 0.5}
  recipe.augment.cutmix: {low: 0, high: 0.5}

"""The latency on a simulated Orin Nano. It has a formula of its own, and not nasx's rates."""

import math
import random

from nasx.surrogate.work import KINDS

# By least squares in relative terms, on the published timings of the seven networks nasx builds.
LAYER_MS, WEIGHT_MS, PIXEL_MS, MAC_MS = 0.0194, 5.87e-8, 9.73e-6, 3.56e-10
# Of the logarithm: a network's own factor, its change for each factor of 4 in the pixels, and one
# engine's luck. Together they are a little over the real timings' residuals.
_NETWORK, _TILT, _ENGINE = 0.07, 0.03, 0.025
_USUAL_PIXELS = 480**2


def formula_ms(work, layer_cost=1.0):
    """`layer_cost` scales the cost of a layer, as a CUDA graph may."""
    amounts = dict(zip(KINDS, work, strict=True))
    macs = sum(amount for kind, amount in amounts.items() if kind.endswith("MACs"))
    fixed_ms = layer_cost * LAYER_MS * amounts["layers"] + WEIGHT_MS * amounts["weights"]
    return float(fixed_ms + PIXEL_MS * amounts["pixels"] + MAC_MS * macs)


def simulated_ms(work, seed=0, layer_cost=1.0):
    """The same work and seed always give the same latency."""
    layers, weights, pixels = (round(work[KINDS.index(k)]) for k in ("layers", "weights", "pixels"))
    network = random.Random(f"{seed} {layers} {weights}")
    engine = random.Random(f"{seed} {layers} {weights} {pixels}")
    deviation = network.gauss(0, _NETWORK) + engine.gauss(0, _ENGINE)
    deviation += network.gauss(0, _TILT) * math.log(pixels / _USUAL_PIXELS, 4)
    return formula_ms(work, layer_cost) * math.exp(deviation)

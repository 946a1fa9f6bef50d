"""Augmentation of a whole batch at once.

The random draws and the boxes stay on the host; only the pixels are touched on the device, so a
GPU is never waited for. Points are in pixels from the image's centre.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from nasx.data.letterbox import PAD
from nasx.spec.recipe import Augmentation
from nasx.training.augmentation.colour import recolour, recompress
from nasx.training.hardware.compute import upload
from nasx.training.objects import Objects

Floats = NDArray[np.float64]
_VISIBLE = 0.25  # of its area, or of the image: an object cut down to less is no longer a target
_QUADRANTS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])


def _joined(*parts: Objects) -> Objects:
    return Objects(*map(np.concatenate, zip(*parts, strict=True)))


def _area(boxes_xyxy: Floats) -> Floats:
    return np.asarray((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(1))


def _clipped(objects: Objects, windows_xyxy: Floats) -> Objects:
    """Cut to one window, or to a window each."""
    low, high = np.tile(windows_xyxy[..., :2], 2), np.tile(windows_xyxy[..., 2:], 2)
    inside = objects._replace(boxes_xyxy=objects.boxes_xyxy.clip(low, high))
    whole = np.minimum(_area(objects.boxes_xyxy), _area(np.atleast_2d(windows_xyxy)))
    return inside.where(_area(inside.boxes_xyxy) > _VISIBLE * whole)


def augment(
    pixels: Tensor,
    objects: Objects,
    settings: Augmentation,
    rng: np.random.Generator,
    device: torch.device,
    pads: NDArray[np.uint8] | int = PAD,
) -> tuple[Tensor, Objects]:
    """Bytes, [batch, height, width, 3], to network input in 0..1, with the boxes moved along.

    `pads` is the grey level, or that of each image, which fills what the image no longer covers.
    """
    count, height, width, _ = pixels.shape
    half = np.array([width, height]) / 2
    matrices, shifts = _draw_moves(count, half, settings, rng)
    if settings.jpeg_quality < 100:
        pixels = recompress(pixels, settings.jpeg_quality, rng)
    source = upload(pixels.numpy(), device)
    fill = upload(np.full(count, pads, np.uint8), device).view(-1, 1, 1, 1)
    objects = objects._replace(boxes_xyxy=objects.boxes_xyxy - np.tile(half, 2))
    if settings.mosaic:
        source, objects, foci = _mosaic(source, fill, objects, half, settings.mosaic, rng)
        shifts = shifts - np.einsum("nij,nj->ni", matrices, foci)
    source = source.permute(0, 3, 1, 2).float().sub_(fill)
    moved = _warp(source, matrices, shifts, half).add_(fill)
    images = recolour(moved, settings, rng)

    corners = objects.boxes_xyxy[:, [[0, 1], [2, 1], [0, 3], [2, 3]]]
    corners = corners @ matrices[objects.places].mT + shifts[objects.places, None] + half
    objects = objects._replace(boxes_xyxy=np.hstack([corners.min(1), corners.max(1)]))
    objects = _clipped(objects, np.array([0, 0, width, height], float))
    if settings.mixup:
        images, objects = _mixup(images, objects, settings.mixup, rng)
    if settings.cutmix:
        images, objects = _cutmix(images, objects, settings.cutmix, rng)
    return images, objects


def _draw_moves(
    count: int, half: Floats, settings: Augmentation, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A point p of image i moves to matrices[i] @ p + shifts[i]."""
    flip_chances = settings.flip_chance(), settings.vertical_flip
    flips = np.where(rng.random((count, 2)) < flip_chances, -1, 1)
    if settings.shrink:  # evenly, as the papers' releases draw it
        zoom = rng.uniform(settings.shrink, settings.scale, (count, 1)) * flips
    else:
        zoom = settings.scale ** rng.uniform(-1, 1, (count, 1)) * flips
    shifts = rng.uniform(-2, 2, (count, 2)) * settings.shift * half
    if settings.aspect:
        zoom *= 1 + rng.uniform(-1, 1, (count, 2)) * settings.aspect
    matrices = zoom[:, :, None] * np.eye(2)
    if settings.rotation or settings.shear:
        limits = np.radians([[settings.rotation], [settings.shear], [settings.shear]])
        angle, across, down = rng.uniform(-1, 1, (3, count)) * limits
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        shear = np.array([[np.ones(count), np.tan(across)], [np.tan(down), np.ones(count)]])
        matrices = shear.transpose(2, 0, 1) @ turn.transpose(2, 0, 1) @ matrices
    return matrices, shifts


def _warp(source: Tensor, matrices: Floats, shifts: Floats, half: Floats) -> Tensor:
    back = np.linalg.inv(matrices) / (np.array(source.shape[:1:-1])[:, None] / 2)
    across, down = (
        upload(
            (
                (np.arange(2 * half[axis]) + 0.5 - half[axis] - shifts[:, axis, None])[..., None]
                * back[:, None, :, axis]
            ).astype(np.float32),
            source.device,
        )
        for axis in (0, 1)
    )
    return F.grid_sample(source, across[:, None] + down[:, :, None], align_corners=False)


def _mosaic(
    source: Tensor,
    fill: Tensor,
    objects: Objects,
    half: Floats,
    chance: float,
    rng: np.random.Generator,
) -> tuple[Tensor, Objects, Floats]:
    """Each image at the top left of a sheet of four, and the point of the sheet to look at.

    The images and the sheets are bytes, [batch, height, width, 3].
    """
    count = len(source)
    tiled = rng.random(count) < chance
    with_blanks = torch.cat([source, fill.expand_as(source)])
    tiles, parts = [source], [objects]
    for _ in range(3):
        lenders = rng.permutation(count)
        shown = np.where(tiled, lenders, count + np.arange(count))
        tiles.append(with_blanks.index_select(0, upload(shown, source.device)))
        parts.append(objects.lent(lenders, tiled))
    sheet = torch.cat([torch.cat(tiles[:2], 2), torch.cat(tiles[2:], 2)], 1)
    placed = (
        part._replace(boxes_xyxy=part.boxes_xyxy + np.tile(quadrant * half, 2))
        for part, quadrant in zip(parts, _QUADRANTS, strict=True)
    )
    foci = np.where(tiled[:, None], rng.uniform(-1, 1, (count, 2)), -1) * half
    return sheet, _joined(*placed), foci


def _mixup(
    images: Tensor, objects: Objects, chance: float, rng: np.random.Generator
) -> tuple[Tensor, Objects]:
    count = len(images)
    mixed = rng.random(count) < chance
    shares = upload((rng.beta(32, 32, count) * mixed).astype(np.float32), images.device)
    blended = images.lerp(images.roll(1, 0), shares.view(-1, 1, 1, 1))
    return blended, _joined(objects, objects.lent(np.roll(np.arange(count), 1), mixed))


def _cutmix(
    images: Tensor, objects: Objects, chance: float, rng: np.random.Generator
) -> tuple[Tensor, Objects]:
    """A window of another image, with what shows of its objects, over what it hides."""
    count, _, height, width = images.shape
    cut, lenders = rng.random(count) < chance, np.roll(np.arange(count), -1)
    sizes = rng.uniform(0.3, 0.7, (count, 2)) * cut[:, None]
    low = rng.random((count, 2)) * (1 - sizes)
    windows = np.rint(np.hstack([low, low + sizes]) * [width, height, width, height])
    patched = images.clone()
    for i, (left, top, right, bottom) in enumerate(windows.astype(int).tolist()):
        patched[i, :, top:bottom, left:right] = images[lenders[i], :, top:bottom, left:right]
    own = windows[objects.places]
    hidden = _area(objects.boxes_xyxy.clip(np.tile(own[:, :2], 2), np.tile(own[:, 2:], 2)))
    shown = objects.where(hidden < (1 - _VISIBLE) * _area(objects.boxes_xyxy))
    lent = objects.lent(lenders, cut)
    return patched, _joined(shown, _clipped(lent, windows[lent.places]))

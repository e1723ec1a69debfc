"""From candidates to named boxes, and their union with the cascade's regions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..aliases import Array, Size
from ..limits import MOST_REGIONS
from ..result import Region
from .family import strength
from .search import Candidates

SAME_PLACE = 0.5  # Two boxes show one defect if they share this much of the smaller.
SIZE_BONUS = 0.02  # for twice the scale: a short piece of a scratch matches as well as the whole
MOST_HALO = 4  # The cascade's box of a defect is up to so many times as long as the defect.


def best_matches(found: Sequence[Candidates], threshold: float, zoom: float, source_wh: Size) -> list[Region]:
    """The matches, strongest first, one for each place; if there is none, the best candidate alone.

    `zoom` is source pixels for each searched pixel.
    """
    scored = [
        (each, (strength(each.similarities) / each.template.limits(each.tier)).max(axis=1))
        for each in found
        if len(each.places)
    ]
    if not scored:
        return []
    top = max(scores.max() for _, scores in scored)
    owners, rows = [], []
    for each, scores in scored:
        chosen = np.flatnonzero(scores > threshold if top > threshold else scores == top)
        if len(chosen):
            similarities = each.similarities[chosen]
            variants = similarities.argmax(axis=1)
            edges = _edges(each, each.places[chosen], variants) * zoom
            merits = similarities.max(axis=1) + SIZE_BONUS * math.log2(each.tier.scale)
            rows.append(np.column_stack([edges, scores[chosen], merits, variants]))
            owners += [each] * len(chosen)
    table = np.concatenate(rows)
    edges, (scores, merits, variants) = table[:, :4], table[:, 4:].T
    regions: list[Region] = []
    left = np.ones(len(table), bool)
    # The strongest candidate gives a place its score, and the most similar one there its name and pose.
    while left.any() and len(regions) < (MOST_REGIONS if top > threshold else 1):
        strongest = np.where(left, scores, -1).argmax()
        here = left & (_overlaps(edges, edges[strongest]) > SAME_PLACE)
        winner = np.where(here, merits, -np.inf).argmax()
        left &= _overlaps(edges, edges[winner]) <= SAME_PLACE
        template, tier, box = owners[winner].template, owners[winner].tier, _box(edges[winner], source_wh)
        angle = tier.angles[int(variants[winner])]
        regions.append(Region(box, float(scores[strongest]), template.name, angle, tier.scale))
    return regions


def name_regions(regions: Sequence[Region], matches: Sequence[Region]) -> list[Region]:
    """Both lists as one, strongest first. A region takes the name of the strongest match in it."""
    left, merged = list(matches), []
    for region in regions:
        overlaps = _overlaps(_corners(left), _corners([region])[0])
        if (overlaps > SAME_PLACE).any():
            match = left.pop(int((overlaps > SAME_PLACE).argmax()))
            # The match's box is the tighter, but must not hide a much larger flaw around it.
            box = match.box if max(region.box[2:]) <= MOST_HALO * max(match.box[2:]) else region.box
            region = replace(match, box=box, score=max(match.score, region.score))
        merged.append(region)
    return sorted(merged + left, key=lambda region: -region.score)[:MOST_REGIONS]


def _edges(found: Candidates, places: Array, variants: Array) -> Array:
    """Left, top, right and bottom of each variant's mask, in the searched frame."""
    bank = found.tier.finest
    distinct, which = np.unique(variants, return_inverse=True)
    boxes = np.array([cv2.boundingRect(bank.masks[variant]) for variant in distinct])[which]
    starts = places + boxes[:, :2] - np.array(bank.masks.shape[:0:-1]) // 2
    return np.asarray((np.hstack([starts, starts + boxes[:, 2:]]) - 0.5) * 2**bank.level + 0.5)


def _box(edges: Array, source_wh: Size) -> tuple[int, int, int, int]:
    left, top = np.clip(np.rint(edges[:2]), 0, np.subtract(source_wh, 1)).astype(int).tolist()
    right, bottom = np.clip(np.rint(edges[2:]), (left + 1, top + 1), source_wh).astype(int).tolist()
    return left, top, right - left, bottom - top


def _corners(regions: Sequence[Region]) -> Array:
    boxes = np.array([region.box for region in regions]).reshape(-1, 4)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def _overlaps(edges: Array, other: Array) -> Array:
    shared = np.maximum(np.minimum(edges[:, 2:], other[2:]) - np.maximum(edges[:, :2], other[:2]), 0).prod(axis=1)
    return np.asarray(shared / np.minimum((edges[:, 2:] - edges[:, :2]).prod(axis=1), (other[2:] - other[:2]).prod()))

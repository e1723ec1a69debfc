"""Generated surfaces and defects for the template benchmarks."""

import cv2
import numpy as np

SHAPES = ("hook", "scratch", "pit", "ring", "speckle")


def surface(random, size_wh, grain=2.0, deviation=6.0):
    width, height = size_wh
    texture = cv2.GaussianBlur(random.standard_normal((height, width), np.float32), (0, 0), grain)
    lamp = cv2.resize(random.uniform(125, 165, (3, 4)).astype(np.float32), size_wh, interpolation=cv2.INTER_CUBIC)
    return to_pixels(lamp + texture * (deviation / texture.std()) + random.normal(0, 2, (height, width)))


def shape(name, side):
    """How much of each pixel of a square the defect covers."""
    canvas = np.zeros((256, 256), np.uint8)
    if name == "hook":
        cv2.polylines(canvas, [np.array([[70, 50], [70, 190], [190, 190], [190, 140]])], False, 255, 36)
    elif name == "scratch":
        cv2.polylines(canvas, [np.array([[30, 150], [120, 120], [226, 115]])], False, 255, 11)
    elif name == "pit":
        cv2.ellipse(canvas, ((128, 128), (150, 105), 20), 255, -1)
    elif name == "ring":
        cv2.circle(canvas, (128, 128), 75, 255, 22)
    else:
        for x, y in np.random.default_rng(0).integers(45, 211, (12, 2)).tolist():
            cv2.circle(canvas, (x, y), 13, 255, -1)
    return cv2.resize(canvas.astype(np.float32) / 255, (side, side), interpolation=cv2.INTER_AREA)


def plant(frame, cover, centre_xy, angle=0.0, scale=1.0, darkening=0.55, tilt_xy=(0, 0)):
    half = (len(cover) - 1) / 2
    leaning = np.diag([*np.cos(np.radians(tilt_xy)), 1])
    leaning[2, :2] = np.sin(np.radians(tilt_xy)) / (3 * len(cover))
    turning = np.vstack([cv2.getRotationMatrix2D((0, 0), angle, scale), [0, 0, 1]])
    turning[:2, 2] = centre_xy
    matrix = turning @ leaning @ np.array([[1, 0, -half], [0, 1, -half], [0, 0, 1]])
    cover = cv2.GaussianBlur(cover, (0, 0), 0.4 / min(scale, 1))
    return to_pixels(frame * (1 - darkening * cv2.warpPerspective(cover, matrix, frame.shape[::-1])))


def example(random, name, side, size_wh=(320, 240)):
    """A frame with the defect, and its box."""
    x, y = (size_wh[0] - side) // 2, (size_wh[1] - side) // 2
    centre = x + (side - 1) / 2, y + (side - 1) / 2
    return plant(surface(random, size_wh), shape(name, side), centre), (x, y, side, side)


def scratched(random, size_wh, angle, length, darkening=0.4):
    """A surface with a slightly bent scratch of two pixels' width across its middle."""
    along = length / 2 * np.array([np.cos(np.radians(angle)), -np.sin(np.radians(angle))])
    points = np.divide(size_wh, 2) + np.array([-along, random.normal(0, 1.5, 2), along])
    cover = cv2.polylines(np.zeros(size_wh[::-1], np.uint8), [points.astype(np.int32)], False, 255, 2, cv2.LINE_AA)
    return to_pixels(surface(random, size_wh) * (1 - darkening / 255 * cover))


def cells(random, defect=None, place=None):
    """A grid of cells, plain or with "debris" in one or a "break" in a wall. `place` fixes an upright example."""
    pitch, side = 48, 384
    left, top = (0, 0) if place else random.integers(0, pitch, 2)
    walls = np.zeros((side, side), np.float32)
    for line in range(-pitch, side, pitch):
        cv2.line(walls, (int(left + line), 0), (int(left + line), side), random.uniform(0.8, 1), 5)
        cv2.line(walls, (0, int(top + line)), (side, int(top + line)), random.uniform(0.8, 1), 5)
    x, y = place or np.add((left, top), pitch * random.integers(1, 6, 2))
    if defect == "break":
        gap = 14 if place else int(random.integers(9, 21))
        along, across = np.s_[24 - gap // 2 : 24 + (gap + 1) // 2], np.s_[pitch - 5 : pitch + 6]
        walls[y:, x:][(across, along) if place or random.random() < 0.5 else (along, across)] *= 0.1
    frame = surface(random, (side, side), 1.5, 7) * (1 - 0.5 * cv2.GaussianBlur(walls, (0, 0), 1))
    for _ in range(0 if place else 6):  # Faint specks belong to good cells too.
        centre, scale = random.uniform(0, side, 2), random.uniform(0.3, 1)
        frame = plant(frame, shape("pit", 24), centre, random.uniform(0, 360), scale, random.uniform(0.05, 0.22))
    if defect == "debris" and place:
        frame = plant(frame, shape("pit", 24), (x + 23.5, y + 23.5))
    elif defect == "debris":
        centre, angle = np.add((x, y), random.uniform(15, 33, 2)), random.uniform(0, 360)
        frame = plant(frame, shape("pit", 24), centre, angle, random.uniform(0.5, 1.3), random.uniform(0.3, 0.6))
    return to_pixels(frame)


def to_pixels(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)

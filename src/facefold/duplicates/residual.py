"""What is left of the difference between two images once editing is accounted for.

An edit moves the whole image at once, and adds noise or covers a part. Between two shots the
lids, lips and hair each move a little on their own.
"""

import cv2
import numpy as np

from facefold.duplicates.align import blur, inner, overlay, rescale
from facefold.duplicates.images import SIDE, thumbnail

_INNER = len(inner(np.empty((SIDE, SIDE))))
_ROW, _COLUMN = np.mgrid[:_INNER, :_INNER].reshape(2, -1).astype(np.float32)
_ONES = np.ones_like(_ROW)
_CORNERS = np.array([[0, 0, _INNER, _INNER], [0, _INNER, 0, _INNER], [1, 1, 1, 1]])
# The pixel numbers of 81 tiles of 8 by 8 that overlap by half.
_TILES = np.lib.stride_tricks.sliding_window_view(
    np.arange(_INNER**2).reshape(_INNER, _INNER), (8, 8)
)[::4, ::4].reshape(-1, 64)


def differences(
    first: np.ndarray, second: np.ndarray, warp: np.ndarray
) -> tuple[float, float, float]:
    """Three measures for frames, uint8 (S, S, C), and their map from `align`, in pixels at SIDE.

    Mismatch is the residual over the gradient in the best quarter of the textured tiles, which a
    watermark leaves alone. Motion is the local shift, beyond what noise would suggest, that 15% of
    the tiles reach. Drift is the share of a tile's residual that a shift explains, on average:
    noise of any strength leaves it low.
    """
    # Shrinking to SIDE aliases, which would pass for motion: stay larger where the frames allow.
    scale, sigma = (2, 1.2) if min(len(first), len(second)) > SIDE else (1, 0.96)
    target, source = (thumbnail(frame, scale * SIDE) for frame in (first, second))
    value, dx, dy, curvature = _derivatives(inner(blur(target, sigma)), scale)
    # A tone curve is a sum of these powers. It acted on the sharp image, so blur comes last.
    grey = source.clip(0) / 255
    linear = blur(255 * grey, sigma)
    powers = blur(255 * cv2.merge([np.sqrt(grey), grey**2, np.square(grey**2)]), sigma)
    residual = _residual(value, linear, powers, rescale(warp, scale), scale)

    # In each tile, fit the residual by tone and blur first, and then by a shift. The last row of
    # the Cholesky factor holds what each term adds to those before it, and then what remains.
    terms = np.array([_ONES, value, curvature, dx, dy, residual], np.float64)
    tiles = terms[:, _TILES].transpose(1, 0, 2)
    moments = tiles @ tiles.transpose(0, 2, 1) + 1e-3 * np.eye(len(terms))
    explained = np.linalg.cholesky(moments)[:, -1] ** 2
    shift = np.maximum(explained[:, 3] + explained[:, 4] - 0.3 * explained[:, 5], 0)
    texture = moments[:, 3, 3] + moments[:, 4, 4]
    textured = np.argsort(texture, kind="stable")[len(texture) // 2 :]
    texture += 0.3 * texture.mean()
    mismatch = quantile((moments[:, 5, 5] / texture)[textured], 0.25)
    drift = float(np.mean(1 - explained[:, 5] / explained[:, 3:].sum(axis=1)))
    return mismatch**0.5, quantile(shift / texture, 0.85) ** 0.5, drift


def quantile(values: np.ndarray, share: float) -> float:
    """The value with that share below it; NumPy's own spends longer on its arguments."""
    return float(np.sort(values, axis=None)[int(share * (values.size - 1))])


def _residual(
    target: np.ndarray, linear: np.ndarray, powers: np.ndarray, warp: np.ndarray, scale: int
) -> np.ndarray:
    """The flat `target` less the source, after the best affine map, tone curve and blur."""
    weights, contrast = _ONES, target.std()
    for _ in range(3):
        value, dx, dy, curvature = _derivatives(overlay(linear, warp), scale)
        tones = overlay(powers, warp, scale).reshape(len(value), -1).T
        moves = [slope * place for slope in (dx, dy) for place in (_COLUMN, _ROW, _ONES)]
        columns = np.array([*moves, _ONES, value, *tones, curvature, target], float)
        terms = columns[:-1]
        for _ in range(2):
            normal = (terms * weights) @ columns.T
            fit = np.linalg.solve(normal[:, :-1] + 1e-6 * np.eye(len(terms)), normal[:, -1])
            residual = (target - fit @ terms).astype(np.float32)
            # Regions that fit badly, such as a watermark, lose their say.
            energy = blur(residual.reshape(_INNER, _INNER) ** 2, 1).ravel()
            weights = 1 / (1 + energy / (3 * quantile(energy, 0.5) + 0.05)) ** 2
        gain = max(contrast / (value.std() + 1e-3), 0.1)
        step = fit[:6].reshape(2, 3) / gain
        if np.abs(step @ _CORNERS).max() < 0.1:  # The linear fit covers so small a move.
            break
        warp = warp + (step * [1, 1, scale]).astype(np.float32)
    return residual


def _derivatives(image: np.ndarray, scale: int) -> list[np.ndarray]:
    """Value, slopes per pixel at SIDE and Laplacian, at every `scale`-th pixel, each flat."""
    dx = cv2.Sobel(image, -1, 1, 0, ksize=1, scale=scale / 2)
    dy = cv2.Sobel(image, -1, 0, 1, ksize=1, scale=scale / 2)
    return [m[::scale, ::scale].ravel() for m in (image, dx, dy, cv2.Laplacian(image, -1))]

"""Laying one image over another."""

import cv2
import numpy as np

from facefold.duplicates.images import SIDE

MIN_COARSE_CORRELATION = 0.83


def align(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """The affine map (2, 3) from the inner part of `first` into `second`, both (SIDE, SIDE).

    None where the two are plainly different, which most pairs show at half size already.
    """
    left, right = [
        detail(cv2.resize(image, (SIDE // 2,) * 2, interpolation=cv2.INTER_AREA), 0.7, 3)
        for image in (first, second)
    ]
    margin = _margin(SIDE // 2)
    correlation, warp = _refine(left, right, np.array([[1, 0, margin], [0, 1, margin]], np.float32))
    if correlation < MIN_COARSE_CORRELATION:
        return None
    return _refine(detail(first), detail(second), rescale(warp, 2))[1]


def detail(image: np.ndarray, fine: float = 0.7, coarse: float = 2.5) -> np.ndarray:
    """A band between the noise of compression and the shading that any two faces share."""
    return blur(image, fine) - blur(image, coarse)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def inner(image: np.ndarray) -> np.ndarray:
    """The image without the border that another crop may lack."""
    margin = _margin(len(image))
    return image[margin:-margin, margin:-margin]


def overlay(image: np.ndarray, warp: np.ndarray, step: int = 1) -> np.ndarray:
    """The part of the second image that `warp` lays over the inner part of the first, at every
    `step`-th pixel."""
    flags = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
    side = len(inner(image)) // step
    return cv2.warpAffine(
        image, warp * (step, step, 1), (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def rescale(warp: np.ndarray, factor: float) -> np.ndarray:
    """The same map for images `factor` times as large. Coordinates count pixel centres."""
    scaled = warp.copy()
    scaled[:, 2] = factor * warp[:, 2] + (factor - 1) / 2 * (1 - warp[:, :2].sum(axis=1))
    return scaled


def _margin(side: int) -> int:
    return side // 12


def _refine(first: np.ndarray, second: np.ndarray, warp: np.ndarray) -> tuple[float, np.ndarray]:
    """Maximise the correlation (Evangelidis and Psarakis's ECC), starting from `warp`."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 2e-3)
    try:  # OpenCV's type stubs omit that the mask may be None.
        return cv2.findTransformECC(  # type: ignore[call-overload]
            inner(first), second, warp.copy(), cv2.MOTION_AFFINE, stop, None, 1
        )
    except cv2.error as error:
        if error.code != cv2.Error.StsNoConv:
            raise
        return 0, warp

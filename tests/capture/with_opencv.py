"""A blur, Canny, a resize and optical flow through OpenCV's OpenCL path.

Usage: with_opencv.py [WIDTH HEIGHT [FRAMES]]. It prints a digest of each result.
"""

import hashlib
import sys

import cv2
import numpy

width, height, frames = (list(map(int, sys.argv[1:])) + [128, 96, 1][len(sys.argv) - 1 :])[:3]
assert cv2.ocl.useOpenCL(), "OpenCV has no OpenCL device; try OPENCV_OPENCL_DEVICE=:CPU:"

y, x = numpy.mgrid[:height, :width]
scene = 127 + 80 * numpy.sin(x / 5) * numpy.cos(y / 7) + 40 * ((x // 16 + y // 16) % 2)
first, second = (cv2.UMat(numpy.roll(scene, shift, 1).astype(numpy.uint8)) for shift in (0, 2))

for _ in range(frames):
    results = {
        "blur": cv2.GaussianBlur(first, (7, 7), 1.5),
        "canny": cv2.Canny(first, 40, 120),
        "resize": cv2.resize(first, (width * 3 // 4, height * 3 // 4)),
        "flow": cv2.calcOpticalFlowFarneback(first, second, None, 0.5, 1, 9, 2, 5, 1.1, 0),
    }
for name, result in results.items():
    print(name, hashlib.sha256(result.get().tobytes()).hexdigest()[:16])

"""A dozen of OpenCV's filters on a colour image, through its OpenCL path.

Usage: capture_filters.py [WIDTH HEIGHT], by default 4K. It prints a digest of each result.
"""

import sys
import zlib

import cv2
import numpy

width, height = map(int, sys.argv[1:] or (3840, 2160))
assert cv2.ocl.useOpenCL(), "OpenCV has no OpenCL device; try OPENCV_OPENCL_DEVICE=:CPU:"

tile = numpy.random.default_rng(1).integers(0, 256, (height // 8, width // 8, 3), numpy.uint8)
colour = cv2.UMat(tile.repeat(8, 0).repeat(8, 1))
grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
square = numpy.ones((3, 3), numpy.uint8)
turn = cv2.getRotationMatrix2D((width / 2, height / 2), 10, 1)

filters = {
    "gaussian": lambda: cv2.GaussianBlur(colour, (5, 5), 1.2),
    "box": lambda: cv2.blur(colour, (3, 3)),
    "median": lambda: cv2.medianBlur(grey, 3),
    "bilateral": lambda: cv2.bilateralFilter(grey, 3, 30, 3),
    "sobel": lambda: cv2.Sobel(grey, cv2.CV_32F, 1, 0),
    "laplacian": lambda: cv2.Laplacian(grey, cv2.CV_16S),
    "erode": lambda: cv2.erode(grey, square),
    "threshold": lambda: cv2.threshold(grey, 128, 255, cv2.THRESH_BINARY)[1],
    "equalize": lambda: cv2.equalizeHist(grey),
    "resize": lambda: cv2.resize(colour, (width * 3 // 4, height * 3 // 4)),
    "rotate": lambda: cv2.warpAffine(colour, turn, (width, height)),
    "pyramid": lambda: cv2.pyrDown(cv2.pyrDown(colour)),
}
for name, apply in filters.items():
    print(name, zlib.crc32(apply().get()))

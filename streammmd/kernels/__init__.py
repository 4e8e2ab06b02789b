"""What "similar" means. A new kernel is one file with a subclass of `Kernel`, `Radial` or `Embedding`."""

from .bank import Bank, KernelOption, as_kernels, embedder
from .base import Embedding, Kernel, Names
from .gaussian import Gaussian, PerFeature
from .laplace import Laplace
from .radial import Radial

__all__ = [
    "Bank",
    "Embedding",
    "Gaussian",
    "Kernel",
    "KernelOption",
    "Laplace",
    "Names",
    "PerFeature",
    "Radial",
    "as_kernels",
    "embedder",
]

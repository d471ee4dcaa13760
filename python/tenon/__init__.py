"""Dtype and shape inference, and a compiler, for PyTorch programs. PyTorch is imported only when it is needed."""

from . import _library
from ._compiled import Compiled, compile
from ._inference import Explanation, Inference, Value, explain, infer
from ._library import Error

__all__ = ["Compiled", "Error", "Explanation", "Inference", "Value", "compile", "explain", "infer"]
__version__ = _library.decode(_library.api.tenon_version())

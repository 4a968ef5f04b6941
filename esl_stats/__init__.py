"""Statistical inference for least squares, nearest neighbours and other smoothers.

Public names are listed in ``__init__.pyi``. They are imported on first use, which
keeps ``import esl_stats`` fast.
"""

import lazy_loader

__version__ = "0.3.0.dev0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

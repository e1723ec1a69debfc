"""Names for the kinds of array and path that the packages pass around."""

import os
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
PathLike: TypeAlias = str | os.PathLike[str]
Size: TypeAlias = tuple[int, int]  # width, height

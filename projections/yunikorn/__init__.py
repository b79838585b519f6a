"""YuniKorn's applications."""

from .apps import Apps
from .lifecycles import CORE, SHIM

VIEWS = (Apps,)
LIFECYCLES = (SHIM, CORE)

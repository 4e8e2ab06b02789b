"""One stream against a reference.

rows → cycle → residuals → views → evidence → limits → Alarm
"""

from .alarm import Alarm
from .monitor import Monitor

__all__ = ["Alarm", "Monitor"]

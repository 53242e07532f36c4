"""Timing fastmine beside other libraries, with the answers checked."""

from fastmine._extras import import_extra

import_extra("psutil", extra="bench")

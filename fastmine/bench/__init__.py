"""Timing fastmine beside other libraries, with the answers checked."""

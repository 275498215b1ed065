"""Test runners for oracles. They run inside the jail, on the standard library alone."""

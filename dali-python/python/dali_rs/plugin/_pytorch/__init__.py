"""The parts of `plugin.pytorch`."""

"""The kinds of mobile base: their axes, units and message types."""

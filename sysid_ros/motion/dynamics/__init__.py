"""The exact response of a model with effects to held commands."""

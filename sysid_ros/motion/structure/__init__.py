"""The choice of which effects a model needs."""

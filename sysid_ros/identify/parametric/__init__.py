"""Methods that fit the parameters of a chosen structure."""

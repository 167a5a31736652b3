"""Methods that assume no order."""

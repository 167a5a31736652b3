"""Neural models. PyTorch trains them; numpy alone runs, saves and loads them."""

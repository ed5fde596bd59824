"""One file for each action, or for a few that share their work. `protocol/actions.py` lists them."""

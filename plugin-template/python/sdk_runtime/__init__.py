"""Lets ordinary Python run in a component. `build.py` starts at `entry`, and `app.py` imports nothing from here."""

"""The context features of the custom entity scorer."""

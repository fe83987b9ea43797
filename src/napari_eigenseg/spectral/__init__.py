"""Points and graphs. Nothing here knows about images."""

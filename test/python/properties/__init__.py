"""Properties that must hold for every generated kernel."""

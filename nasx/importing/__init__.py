"""Reading detectors that other tools trained into nasx's own networks."""

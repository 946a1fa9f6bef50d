"""What a candidate will cost to train and to run, before it has done either."""

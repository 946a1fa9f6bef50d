"""FP16 and INT8: rewriting a graph, calibrating it, and scoring what that costs."""

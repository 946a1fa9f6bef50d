"""AP and Pareto fronts."""

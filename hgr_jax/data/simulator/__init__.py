"""A kinematic hand simulator."""

"""A hand as a webcam sees real people's: it comes and goes, swipes in many ways, and does much that means nothing."""

from hgr_jax.data.simulator.natural.camera import film, random_person
from hgr_jax.data.simulator.natural.script import write_script

__all__ = ["film", "random_person", "write_script"]

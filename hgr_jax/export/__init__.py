"""A model as one ONNX or StableHLO file, from raw joints to outputs, or as a folder for browsers."""

from hgr_jax.export.write import export_model

__all__ = ["export_model"]

"""What users write: recipes and `params.yaml`, validated."""

"""Encoders, backbones, optimisers and devices. Only torch and timm are needed."""

"""Trainers of heads: stages that take features to a space where images and texts are compared."""

"""Training and refining the anatomy and lesion models."""

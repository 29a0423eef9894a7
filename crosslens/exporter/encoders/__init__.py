"""Checkpoints and word vectors as encoders: SigLIP, timm networks, BERT and tables of words."""

"""What the four steps share: the running job, the preview, the strokes and the model in use."""

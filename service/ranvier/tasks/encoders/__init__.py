"""The tasks of Hugging Face encoders. Each takes its settings from the model's own folder."""

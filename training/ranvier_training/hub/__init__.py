"""`ranvier pull`: a model from the Hugging Face hub, as a version in a repository."""

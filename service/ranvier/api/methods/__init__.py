"""What the BentoML service's methods do, when called from Python and over HTTP."""

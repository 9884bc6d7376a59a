"""What the tests share: servers, clients, small models and pictures."""

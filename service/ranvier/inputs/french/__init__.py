"""What a translator must carry over unchanged from French text, and how it is kept from changing it."""

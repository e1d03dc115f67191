"""Ways into other frameworks."""

"""Workers in containers or virtual environments."""

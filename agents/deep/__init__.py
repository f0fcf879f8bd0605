"""Teams of neural networks."""

"""Tables, simulations and figures that serve one study."""

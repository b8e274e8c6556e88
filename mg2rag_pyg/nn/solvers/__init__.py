"""Ways to solve r = α W r + (1 − α) r₀. `power` is that equation as it stands, and the others are faster."""

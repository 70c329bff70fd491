"""Fitting a decision tree to a policy, as in VIPER (Bastani, Pu and Solar-Lezama, 2018)."""

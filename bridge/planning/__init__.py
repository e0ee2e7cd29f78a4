"""What to buy, from the forecasts."""
